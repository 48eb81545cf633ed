// Package ledger is the accounting engine: money, accounts, and the rulebook that says what an event books.
// It is pure, and knows no type of event. standard.yaml holds those, and a team's own file is run the same way.
//
// source.go reads a rulebook, compile.go checks it, and decide.go applies it to one event. judge.go says whether
// an event is a new movement of money or a copy of one. split.go divides an event among parts, and timers.go has the
// events that are due later.
package ledger

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Rulebook is a chart of accounts and the types of event that post to it. It does not change once it is made.
type Rulebook struct {
	Name    string // a shipped name, or the file's
	Version int32  // its number in the books; 0 if it was not read from there
	Source  string // the file as it was written; empty for a shipped rulebook
	Text    string // the whole of it, with what it extends filled in
	Digest  string // of what Text says, without comments, layout and examples
	// OfSchema1 says that these are the rules that schema 1 had built in. Messages are then read as they were at the time.
	OfSchema1 bool

	Assets      Assets
	Accounts    map[string]*Account
	ClosedChart bool              // a journal may post only to Accounts
	Codes       map[string]string // in the general ledger, by the start of an account's name
	Kinds       []*Kind           // in the file's order
	Types       map[string]*Type
	// FieldNames has every field of every type, by its name without underscores.
	FieldNames map[string]string
	// MoneyFields has the names of those that hold money in some type, or say how it is divided.
	MoneyFields map[string]bool
	// Fallback has the fields of the first type. An event of an unknown type is read so, to file its letter.
	Fallback *Type
	Examples []Example
	// HasTimers says that some subject can have events that are due later.
	HasTimers bool

	guarded []*Account
	tables  []*table
	place
}

// Kind is a kind of subject, such as a payment: what several events belong to, and share totals through.
type Kind struct {
	Name   string
	Keeps  []*Kept
	Totals []*Total
	// ScopeOnly says that once_per made it, of a field. It keeps nothing, and only holds references apart.
	ScopeOnly bool
	Division  *Division // nil if its subjects have no parts
	FindBy    []string  // the fields and keys of metadata by which its subjects can be found

	idField   string
	fields    []*Field // of each of its types
	caps      []limit  // that each of its types must keep
	automatic []*Type  // that the ledger books whenever they would post something
	place
}

// Kept is a field that a subject remembers, so that its later events may leave it out but not change it.
type Kept struct {
	Name      string
	fixedWhen *expression // nil means once it has a value
	suggested bool        // an event that moves no money only suggests it
	fallback  *expression // gives a value when an account needs one
	hint      string
}

// Total is a number that each subject of a kind keeps.
type Total struct {
	Name    string
	Method  Method
	follows *Account // for Balance
	books   string   // for Timed: the type of the event that ends a timer
	holds   *Total   // for Timed: the balance that it is for, if any
	heldBy  []*Total // for Balance: the timers that are for it
	byPart  bool     // each part of a subject has its own
	place
}

// Method is how events make up a total.
type Method string

// The methods.
const (
	Sum     Method = "sum"
	Count   Method = "count"   // a sum that is not money
	Highest Method = "highest" // the largest that any event gave
	Balance Method = "balance" // a sum that also follows the subject's lines on one account
	Timed   Method = "timer"   // a sum whose additions each last until some time
)

// Type is the rule for one type of event.
type Type struct {
	Name         string
	Kind         *Kind // nil if its events stand alone
	Fields       []*Field
	Once         bool      // a reference names one movement, so the same one under a new key is a duplicate
	IfShort      []IfShort // what an event may choose, the default first; empty if it has no choice and waits
	OperatorOnly bool
	Manual       bool   // its role is operator. A type that the ledger books itself is OperatorOnly too.
	CountsAs     string // the type that reconciliation takes it for
	Key          string // the field that keys its records, if it has no subject

	undoes, contradicts      *Type
	undoneBy, contradictedBy []string // the types that name this one so
	sharesWith               *Type    // the type that it counts as, if a reference names one movement of the two
	sharedBy                 []string
	mirrors                  *mirror

	split   Split                  // empty if its events are booked as a whole
	shared  []*Field               // the amounts that are divided among parts
	weights map[string]*expression // by the names of those

	automaticIf *expression // spares an automatic type a look after events that cannot concern it

	rules      *Rulebook
	movesMoney bool
	mayBeZero  bool
	booksFee   bool
	fixes      []string // kept fields that it does not only suggest, though it moves no money
	after      []condition
	lets       []*expression
	lines      []lineRule
	totals     []addition
	cancels    []cancellation
	caps       []limit
	inputs     []*variable  // what lets, lines and totals read from outside the event
	funds      []accountUse // the accounts whose funds an expression reads
	place
}

// Field is one thing that an event says.
type Field struct {
	Name     string
	Type     FieldType
	Optional bool
	Signed   bool     // money of either sign
	OrZero   bool     // money that must be sent, and may be zero
	In       string   // for money: a currency field or a code; empty for the event's currency
	Only     string   // for a currency: the one value that it has
	SameAs   string   // the field that it copies, in place of being read
	IfZero   string   // for a boolean: the money field that makes it true by being sent as zero
	Items    []*Field // of a list
	Hint     string   // what to send instead, for the refusal

	must       *expression
	mustSource *yaml.Node // compiled for each type that has the field
	place
}

// ItemPrefix begins the In of an item's money, if its currency is a field of the same item.
const ItemPrefix = "item."

// FieldType is what a field holds.
type FieldType string

// The types of fields.
const (
	IDField       FieldType = "id"
	TextField     FieldType = "text"
	CurrencyField FieldType = "currency"
	MoneyField    FieldType = "money"
	IntegerField  FieldType = "integer"
	BooleanField  FieldType = "boolean"
	TimeField     FieldType = "time"
	ListField     FieldType = "list"
	LinesField    FieldType = "lines" // a journal's own lines, which are posted as they are
)

// condition is something that must be booked before an event.
type condition struct {
	what  string // empty if the rulebook gives it no name
	holds *expression
}

// lineRule gives one line, or with each, one for every item of a list.
type lineRule struct {
	account  accountUse
	sign     int64 // 1 for a debit
	amount   *expression
	currency *expression // nil for the event's
	when     *expression
	each     string
	guard    bool
	first    []lineRule  // the accounts that take their share of the amount before this one, in order
	upTo     *expression // for one of those: the most that it takes
	order    int         // among the lines of its type
}

// accountUse is an account, with the variable that fills each of its placeholders.
type accountUse struct {
	*Account
	arguments []*variable
}

// addition is what an event adds to one total.
type addition struct {
	total  *Total
	amount *expression
	until  *expression // for a timer
}

// limit is a cap.
type limit struct {
	when, total, atMost *expression
	what, against       string
	isMoney             bool
	in                  string // as for a field
	readsLet            bool   // so in an event that is split, it holds only for each part
}

// IDField names the field that holds the id of a subject of this kind.
func (k *Kind) IDField() string { return k.idField }

// Kind finds a kind of subject, or gives nil.
func (r *Rulebook) Kind(name string) *Kind {
	return find(r.Kinds, func(k *Kind) bool { return k.Name == name })
}

// Total finds a total, or gives nil.
func (k *Kind) Total(name string) *Total {
	return find(k.Totals, func(t *Total) bool { return t.Name == name })
}

// Version is that of the type's rulebook.
func (t *Type) Version() int32 { return t.rules.Version }

// Field finds a field, or gives nil.
func (t *Type) Field(name string) *Field { return fieldNamed(t.Fields, name) }

// CurrencyOf gives the currency that one of an event's fields is in, if that field is money. The type may be nil.
func (t *Type) CurrencyOf(name string, event *Fields) (currency string, isMoney bool) {
	if t == nil || t.Field(name) == nil || t.Field(name).Type != MoneyField {
		return "", false
	}
	if in := t.Field(name).In; in != "" {
		return cmp.Or(event.Text(in), in), true
	}
	return event.Currency, true
}

func fieldNamed(fields []*Field, name string) *Field {
	return find(fields, func(f *Field) bool { return f.Name == name })
}

// kept finds a field that the type's subject keeps, or gives nil.
func (t *Type) kept(name string) *Kept {
	return find(t.keeps(), func(k *Kept) bool { return k.Name == name })
}

func (t *Type) keeps() []*Kept {
	if t == nil || t.Kind == nil {
		return nil
	}
	return t.Kind.Keeps
}

func find[T any](list []*T, matches func(*T) bool) *T {
	if at := slices.IndexFunc(list, matches); at >= 0 {
		return list[at]
	}
	return nil
}

// TypeNames lists the types, for a message.
func (r *Rulebook) TypeNames() string { return listOf(r.Types) }

func listOf[V any](named map[string]V) string {
	return strings.Join(slices.Sorted(maps.Keys(named)), ", ")
}

// isZero reports whether an event has an amount of `money or zero` that is zero. It then moves no money.
func (t *Type) isZero(c *Content) bool { return t.mayBeZero && c.Amount == 0 }

// BooksFee reports whether an event's fee goes into its lines or totals. The type may be nil.
func (t *Type) BooksFee(c *Content) bool { return t != nil && t.booksFee && !t.isZero(c) }
