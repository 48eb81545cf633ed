package console

import (
	"cmp"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"time"

	"ledger/api"
	"ledger/internal/service/client"
)

// viewFields choose the entries that a balance counts.
var viewFields = []string{"at", "effective_at", "through_seq"}

type accountsPage struct {
	api.BalanceList
	Trial api.TrialBalance
	Late  *api.EntryList // of a closed period
}

func showAccounts(req *request) error {
	var page accountsPage
	var err error
	view := pick(req.query, viewFields...)
	if page.BalanceList, err = get[api.BalanceList](req, "/v1/balances", append(pick(req.query, "prefix", "currency", "cursor"), view...)...); err != nil {
		return req.show("accounts", page, err)
	}
	page.Trial, err = get[api.TrialBalance](req, "/v1/trial-balance", append(view, "through_seq", plain(page.Seq))...)
	if err == nil && req.query.Get("effective_at") != "" && req.query.Get("through_seq") != "" {
		page.Late = new(api.EntryList)
		*page.Late, err = get[api.EntryList](req, "/v1/journal/late", append(pick(req.query, "effective_at", "through_seq"), "limit", "20")...)
	}
	return req.show("accounts", page, err)
}

type accountPage struct {
	api.Account
	MerchantID string
	Currency   string
	Statement  api.Statement
	Chart      *chart
}

func showAccount(req *request) error {
	name, err := req.needs("name")
	if err != nil {
		return err
	}
	path := client.Path("accounts", name)
	account, err := get[api.Account](req, path)
	if err != nil {
		return err
	}
	page := accountPage{Account: account, MerchantID: req.rules().Merchant().IDIn(name)}
	if len(account.Balances) == 0 {
		return req.show("account", page, nil)
	}

	page.Currency = cmp.Or(strings.ToUpper(req.query.Get("currency")), account.Balances[0].Currency)
	page.Statement, err = get[api.Statement](req, path+"/entries", append(pick(req.query, "cursor"),
		"currency", page.Currency, "through_seq", plain(account.Seq), "newest_first", "true")...)
	if err != nil {
		return err
	}
	firstShown := time.Now()
	if len(page.Statement.Items) > 0 {
		firstShown = page.Statement.Items[len(page.Statement.Items)-1].BookedAt
	}
	span := chooseSpan(req.query.Get("span"), firstShown)
	balances, err := span.read(func(moment string) (*big.Int, error) {
		then, err := get[api.Account](req, path, "at", moment, "through_seq", plain(account.Seq))
		if at := slices.IndexFunc(then.Balances, func(b api.Balance) bool { return b.Currency == page.Currency }); at >= 0 {
			return then.Balances[at].Balance, err
		}
		return new(big.Int), err
	})
	if err == nil {
		page.Chart = req.rules.balanceChart(span, balances, page.Currency)
	}
	return req.show("account", page, err)
}

func downloadExport(req *request) error {
	report := req.r.PathValue("report")
	address := link(client.Path("exports", report), append(pick(req.query, "account", "currency"), pick(req.query, viewFields...)...)...)
	return req.download(getting(address), filename(report, req.query.Get("account"), req.query.Get("currency"))+".csv")
}

var notInFilenames = regexp.MustCompile(`\W+`)

// filename joins words into a name that is safe in a header and on any disk.
func filename(words ...string) string {
	const longest = 100
	name := notInFilenames.ReplaceAllString(strings.Join(words, " "), "-")
	return strings.Trim(name[:min(len(name), longest)], "-")
}
