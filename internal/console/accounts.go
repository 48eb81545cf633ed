package console

import (
	"cmp"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"time"

	"ledger/api"
	"ledger/internal/finance/periods"
	"ledger/internal/service/client"
)

// viewFields choose the entries that a balance counts.
var viewFields = []string{"period", "from", "through", "at", "effective_at", "through_seq"}

// settleDays keeps, of a form's month and its days, the one that it was not opened with. It also reads a date alone in
// effective_at as that whole day, as people mean it.
func (req *request) settleDays() {
	alone := req.query.Get("at")+req.query.Get("through")+req.query.Get("through_seq") == ""
	if _, err := time.Parse(time.DateOnly, req.query.Get("effective_at")); err == nil && alone {
		req.query.Set("through", req.query.Get("effective_at"))
		req.query.Del("effective_at")
	}
	if req.query.Get("had") == "days" && req.query.Get("period") != "" {
		req.query.Del("from")
		req.query.Del("through")
	}
	if req.query.Del("had"); req.query.Get("from")+req.query.Get("through") != "" {
		req.query.Del("period")
	}
}

// InView is the address of another page, which counts the same entries as this one.
func (f frame) InView(path string, pairs ...string) string {
	return link(path, append(pick(f.Query, viewFields...), pairs...)...)
}

type accountsPage struct {
	api.BalanceList
	Trial api.TrialBalance
}

func showAccounts(req *request) error {
	var page accountsPage
	var err error
	req.settleDays()
	view := pick(req.query, viewFields...)
	if page.BalanceList, err = get[api.BalanceList](req, "/v1/balances", append(pick(req.query, "prefix", "currency", "cursor"), view...)...); err != nil {
		return req.show("accounts", page, err)
	}
	page.Trial, err = get[api.TrialBalance](req, "/v1/trial-balance", append(view, "through_seq", plain(page.Seq))...)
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
	req.settleDays()
	account, err := get[api.Account](req, path, pick(req.query, viewFields...)...)
	page := accountPage{Account: account, MerchantID: req.rules().Merchant().IDIn(name)}
	if isNotFound(err) && page.MerchantID != "" { // letters and authorizations name merchants that have no money yet
		return req.show("unbooked", page.MerchantID, nil)
	} else if err != nil {
		return err
	}
	if len(account.Balances) == 0 {
		return req.show("account", page, nil)
	}

	page.Currency = cmp.Or(strings.ToUpper(req.query.Get("currency")), account.Balances[0].Currency)
	if req.query.Get("effective_at") != "" { // only the download has that statement
		return req.show("account", page, nil)
	}
	page.Statement, err = get[api.Statement](req, path+"/entries", append(pick(req.query, "cursor", "period", "from", "through"),
		"currency", page.Currency, "through_seq", plain(account.Seq), "newest_first", "true")...)
	if err != nil {
		return err
	}
	if account.Period != nil || req.query.Get("at")+req.query.Get("through_seq") != "" { // the chart ends now
		return req.show("account", page, nil)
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
	req.settleDays()
	address := link(client.Path("exports", report), append(pick(req.query, "account", "prefix", "currency"), pick(req.query, viewFields...)...)...)
	words := []string{report}
	for _, name := range []string{"account", "prefix", "currency"} {
		words = append(words, clip(60, req.query.Get(name)))
	}
	days, _ := periods.ParseDays(req.query.Get("period"), req.query.Get("from"), req.query.Get("through")) // the API refuses wrong ones
	return req.download(getting(address), filename(append(words, cmp.Or(days.Name(), req.query.Get("effective_at"), req.query.Get("at")))...)+".csv")
}

var notInFilenames = regexp.MustCompile(`\W+`)

// filename joins words into a name that is safe in a header and on any disk.
func filename(words ...string) string {
	const longest = 150
	name := notInFilenames.ReplaceAllString(strings.Join(words, " "), "-")
	return strings.Trim(name[:min(len(name), longest)], "-")
}
