package translate

import (
	"errors"
	"reflect"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json/jsontext"

	"ledger/internal/decode/rawjson"
)

// valueOf gives JSON to an expression. A number that is not whole becomes its digits as a text, and never a float.
func valueOf(text jsontext.Value) ref.Val {
	switch text.Kind() {
	case '{', '[':
		return &container{text: text}
	case '"':
		return types.String(rawjson.Unquote(text))
	case 't', 'f':
		return types.Bool(text.Kind() == 't')
	case '0':
		if number, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			return types.Int(number)
		}
		return types.String(text)
	}
	return types.NullValue
}

// textOf gives a text that is not empty, or a whole number's digits.
func textOf(value ref.Val) (text string, is bool) {
	switch value := value.(type) {
	case types.String:
		return string(value), value != ""
	case types.Int:
		return strconv.FormatInt(int64(value), 10), true
	}
	return "", false
}

func appendJSON(to []byte, value ref.Val) ([]byte, error) {
	switch value := value.(type) {
	case *container:
		return append(to, value.text...), nil
	case types.String:
		return rawjson.AppendQuote(to, string(value)), nil
	case types.Int:
		return strconv.AppendInt(to, int64(value), 10), nil
	case types.Bool:
		return strconv.AppendBool(to, bool(value)), nil
	case types.Null:
		return append(to, "null"...), nil
	}
	return nil, errors.New("a field is a text, a whole number, true, false or a part of the message: write a list or an object in YAML")
}

// container is a JSON object or list. It is parsed only if something in it is read, and then only one level deep.
type container struct {
	text    jsontext.Value
	members []member
}

type member struct {
	name  []byte // nil in a list
	text  jsontext.Value
	value ref.Val // once it has been read
}

func (c *container) all() []member {
	if c.members == nil {
		c.members = make([]member, 0, 16)
		// It was parsed with the message, so it has no syntax error.
		_ = rawjson.EachMember(c.text, func(name []byte, text jsontext.Value) {
			c.members = append(c.members, member{name: name, text: text})
		})
	}
	return c.members
}

// find gives the member that has a name or an index, or nil.
func (c *container) find(key ref.Val) (found *member, err error) {
	members := c.all()
	switch key := key.(type) {
	case types.Int:
		if c.text.Kind() == '[' && key >= 0 && int(key) < len(members) {
			return &members[key], nil
		}
	case types.String:
		for i := range members {
			if members[i].name == nil || string(members[i].name) != string(key) {
				continue
			}
			if found != nil && string(found.text) != string(members[i].text) {
				return nil, errors.New(string(key) + " is given twice, with different values")
			}
			found = &members[i]
		}
	}
	return found, nil
}

// get is a.b and a[b]. What is missing is null, and so is anything inside that.
func get(from, key ref.Val) ref.Val {
	switch from := from.(type) {
	case *container:
		found, err := from.find(key)
		if err != nil {
			return types.WrapErr(err)
		} else if found == nil {
			return types.NullValue
		}
		if found.value == nil {
			found.value = valueOf(found.text)
		}
		return found.value
	case traits.Mapper:
		if value, found := from.Find(key); found {
			return value
		}
	}
	return types.NullValue
}

// members gives an object with the members of another whose names have a prefix, without that prefix. It is null if
// there are none.
func members(from, prefix ref.Val) ref.Val {
	object, _ := from.(*container)
	start, _ := textOf(prefix)
	if object == nil {
		return types.NullValue
	}
	var text []byte
	for _, m := range object.all() {
		if name, has := strings.CutPrefix(string(m.name), start); has && m.name != nil {
			text = append(append(rawjson.AppendQuote(append(text, ','), name), ':'), m.text...)
		}
	}
	if text == nil {
		return types.NullValue
	}
	text[0] = '{'
	return &container{text: append(text, '}')}
}

// Contains is the operator in. It looks at an object's names, and at a list's items.
func (c *container) Contains(wanted ref.Val) ref.Val {
	for _, m := range c.all() {
		if c.text.Kind() == '{' && wanted == types.String(m.name) || c.text.Kind() == '[' && wanted == valueOf(m.text) {
			return types.True
		}
	}
	return types.False
}

var containerType = types.NewObjectType("json", traits.ContainerType, traits.SizerType)

// Size implements traits.Sizer.
func (c *container) Size() ref.Val { return types.Int(len(c.all())) }

// Type implements ref.Val, as the methods below do.
func (c *container) Type() ref.Type { return containerType }

func (c *container) Value() any { return c.text }

func (c *container) Equal(other ref.Val) ref.Val {
	second, is := other.(*container)
	return types.Bool(is && string(second.text) == string(c.text))
}

var errContainer = errors.New("an object or a list cannot be converted")

func (c *container) ConvertToType(ref.Type) ref.Val { return types.WrapErr(errContainer) }

func (c *container) ConvertToNative(reflect.Type) (any, error) { return nil, errContainer }
