package console

import (
	"cmp"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"time"

	"ledger/api"
	"ledger/internal/client"
)

// viewFields choose the entries that a balance counts.
var viewFields = []string{"at", "effective_at", "through_seq"}

type accountsPage struct {
	api.BalanceList
	Trial api.TrialBalance
	Late  *api.EntryList // of a closed period
}

func showAccounts(v *visit) error {
	var page accountsPage
	var err error
	view := pick(v.query, viewFields...)
	if page.BalanceList, err = get[api.BalanceList](v, "/v1/balances", append(pick(v.query, "prefix", "currency", "cursor"), view...)...); err != nil {
		return v.show("accounts", page, err)
	}
	page.Trial, err = get[api.TrialBalance](v, "/v1/trial-balance", append(view, "through_seq", plain(page.Seq))...)
	if err == nil && v.query.Get("effective_at") != "" && v.query.Get("through_seq") != "" {
		page.Late = new(api.EntryList)
		*page.Late, err = get[api.EntryList](v, "/v1/journal/late", append(pick(v.query, "effective_at", "through_seq"), "limit", "20")...)
	}
	return v.show("accounts", page, err)
}

type accountPage struct {
	api.Account
	MerchantID string
	Currency   string
	Statement  api.Statement
	Chart      *chart
}

func showAccount(v *visit) error {
	name, err := v.needs("name")
	if err != nil {
		return err
	}
	path := client.Path("accounts", name)
	account, err := get[api.Account](v, path)
	if err != nil {
		return err
	}
	page := accountPage{Account: account}
	if id, isMerchant := strings.CutPrefix(name, merchantPrefix); isMerchant {
		page.MerchantID = id
	}
	if len(account.Balances) == 0 {
		return v.show("account", page, nil)
	}

	page.Currency = cmp.Or(strings.ToUpper(v.query.Get("currency")), account.Balances[0].Currency)
	page.Statement, err = get[api.Statement](v, path+"/entries", append(pick(v.query, "cursor"),
		"currency", page.Currency, "through_seq", plain(account.Seq), "newest_first", "true")...)
	if err != nil {
		return err
	}
	firstShown := time.Now()
	if len(page.Statement.Items) > 0 {
		firstShown = page.Statement.Items[len(page.Statement.Items)-1].BookedAt
	}
	span := chooseSpan(v.query.Get("span"), firstShown)
	balances, err := span.read(func(moment string) (*big.Int, error) {
		then, err := get[api.Account](v, path, "at", moment, "through_seq", plain(account.Seq))
		if at := slices.IndexFunc(then.Balances, func(b api.Balance) bool { return b.Currency == page.Currency }); at >= 0 {
			return then.Balances[at].Balance, err
		}
		return new(big.Int), err
	})
	if err == nil {
		page.Chart = balanceChart(span, balances, page.Currency)
	}
	return v.show("account", page, err)
}

func downloadExport(v *visit) error {
	report := v.r.PathValue("report")
	address := link(client.Path("exports", report), append(pick(v.query, "account", "currency"), pick(v.query, viewFields...)...)...)
	return v.download(getting(address), filename(report, v.query.Get("account"), v.query.Get("currency"))+".csv")
}

var notInFilenames = regexp.MustCompile(`\W+`)

// filename joins words into a name that is safe in a header and on any disk.
func filename(words ...string) string {
	const longest = 100
	name := notInFilenames.ReplaceAllString(strings.Join(words, " "), "-")
	return strings.Trim(name[:min(len(name), longest)], "-")
}
