package ledger_test

import (
	"testing"

	"ledger/test/testkit"
)

const points = tips + "assets: {PTS: 0}\nsubjects:\n  card: {keeps: [holder_id], totals: {loaded: sum}}\n"

func TestRulesMayChangeWhatIsNotStored(t *testing.T) {
	for _, later := range []string{
		edited(points, "liabilities:tips", "liabilities:couriers"),
		edited(points, "/ 2", "/ 3", "captured > 0", "captured > 5"),
		edited(points, "courier_id: id}", "courier_id: id, note: optional text}"),
		edited(points, "{tipped: amount}", "{tipped: event.amount, tips: 1}", "subjects:", "subjects:\n  payment: {totals: {tips: count}}"),
		edited(points, "order.tipped", "order.thanked"),
	} {
		testkit.Check(t, parse(t, later).CanFollow(parse(t, points)))
	}
}

func TestRulesThatCannotReadWhatIsStoredAreRefused(t *testing.T) {
	for _, c := range []struct {
		later string
		line  int
		cause string
	}{
		{edited(points, "tipped: amount", "tipped: amount * 2"), 12, "tipped would change meaning"},
		{edited(points, "tipped: amount", "tipped: amount, captured: amount"), 12, "captured would change meaning"},
		{edited(points, "loaded: sum", "loaded: highest"), 17, "would change meaning"},
		{edited(points, "loaded: sum", "spent: sum"), 17, "stores the total loaded"},
		{edited(points, "keeps: [holder_id], ", ""), 17, "keeps its holder_id"},
		{edited(points, "accounts:", "accounts:\n  receivable: liabilities:clearing"), 3, "would change sign"},
		{edited(points, "card:", "voucher:"), 1, "stores the subject card"},
		{edited(points, "PTS: 0", "PTS: 2"), 1, "PTS with 0 decimals"},
		{edited(points, "types:", "types:\n  payment.created: {of: card}"), 5, "another subject"},
	} {
		expectFault(t, parse(t, c.later).CanFollow(parse(t, points)), c.line, c.cause)
	}

	viaLet := edited(points, "    lines:", "    let: {net: amount}\n    lines:", "tipped: amount", "tipped: net")
	expectFault(t, parse(t, edited(viaLet, "net: amount", "net: amount - 1")).CanFollow(parse(t, viaLet)), 13, "would change meaning")
}
