package console

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"math/big"
	"net/http"
	"slices"
	"strings"
	"time"

	"ledger/api"
	"ledger/internal/finance/report"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
)

const journalRows = 6

// journalForm is a manual entry as it is typed, and as the API takes it.
type journalForm struct {
	ID       string        `json:"id"` // drawn with the form, so that sending it twice books it once
	Type     string        `json:"type"`
	Unit     string        `json:"amount_unit"`
	Date     string        `json:"occurred_at,omitzero"`
	Currency string        `json:"currency"`
	Memo     string        `json:"memo"`
	Lines    []journalLine `json:"lines"`
}

type journalLine struct {
	Account string `json:"account"`
	Debit   string `json:"debit,omitzero"`
	Credit  string `json:"credit,omitzero"`
}

type journalPage struct {
	journalForm
	NewAccounts []string
}

// Rows has the lines, and empty ones to type more in.
func (p journalPage) Rows() []journalLine {
	return append(p.Lines[:len(p.Lines):len(p.Lines)], make([]journalLine, max(journalRows-len(p.Lines), 2))...)
}

func showJournalForm(req *request) error {
	return req.show("journal", journalPage{journalForm: journalForm{ID: "manual-" + strings.ToLower(rand.Text()), Date: req.query.Get("date")}}, nil)
}

func (req *request) readJournal() journalForm {
	field := func(name string, row int) string {
		if values := req.form[name]; row < len(values) {
			return strings.TrimSpace(values[row])
		}
		return ""
	}
	form := journalForm{
		ID: field("id", 0), Type: "journal.posted", Unit: "major", Date: field("date", 0), Currency: field("currency", 0), Memo: field("memo", 0),
	}
	for row := range min(len(req.form["account"]), ledger.MaxLines) {
		if line := (journalLine{field("account", row), field("debit", row), field("credit", row)}); line != (journalLine{}) {
			form.Lines = append(form.Lines, line)
		}
	}
	return form
}

// inPlainNumbers reads the amounts as they were typed, such as 1,250.50 or 12,50.
func (f journalForm) inPlainNumbers(assets ledger.Assets) (journalForm, error) {
	currency := strings.ToUpper(f.Currency)
	places, known := assets.Exponent(currency)
	if !known {
		return f, fmt.Errorf("the currency is %q: give a code such as USD", f.Currency)
	}
	f.Lines = slices.Clone(f.Lines)
	for i := range f.Lines {
		for _, typed := range []*string{&f.Lines[i].Debit, &f.Lines[i].Credit} {
			if *typed == "" {
				continue
			}
			amount, why := report.ParseMoney(*typed, places, ".")
			if amount < 0 {
				why = "write it in the other column, without its sign"
			}
			if why != "" {
				return f, fmt.Errorf("line %d has %q: %s", i+1, *typed, why)
			}
			*typed = assets.Major(big.NewInt(amount), currency)
		}
	}
	return f, nil
}

func postJournal(req *request) error {
	page := journalPage{journalForm: req.readJournal()}
	entry, err := page.inPlainNumbers(req.rules().Assets)
	if err := cmp.Or(err, client.CheckYear(page.Date)); err != nil {
		return req.show("journal", page, refuse(http.StatusUnprocessableEntity, "%v", err))
	}
	for _, line := range page.Lines {
		_, err := get[api.Account](req, client.Path("accounts", line.Account), "through_seq", "0")
		if isNotFound(err) && ledger.HasRoot(line.Account) && ledger.WellFormed(line.Account) {
			page.NewAccounts = append(page.NewAccounts, line.Account)
		}
	}
	if opens := strings.Join(page.NewAccounts, ", "); opens != "" && req.form.Get("opens") != opens {
		return req.show("journal", page, refuse(http.StatusConflict, "nothing was ever posted to %s: correct the name, or confirm below that it is new", opens))
	}
	accepted, err := post[api.Accepted](req, "/v1/events", entry)
	if err != nil {
		return req.show("journal", page, err)
	}
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		read, err := get[api.Event](req, client.Path("events", accepted.ID))
		switch {
		case isNotFound(err):
		case err != nil:
			return req.show("journal", page, err)
		case read.LetterID != "":
			return req.redirect(letterLink(read.LetterID))
		default:
			return req.redirect(link("/event", "id", accepted.ID))
		}
	}
	return req.show("journal", page, refuse(http.StatusGatewayTimeout, "the entry is published, and has not been read yet: it is safe to post it again"))
}
