package translate

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"ledger/internal/ledger"
)

const maxArguments = 8

// environment is CEL without its macros, and with the functions of a rulebook and of a mapping.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(append(ledger.Functions(), cel.ClearMacros(), cel.ParserRecursionLimit(64),
		define("get", 2, 2, func(v ...ref.Val) ref.Val { return get(v[0], v[1]) }),
		define("first", 2, maxArguments, first), define("key", 2, maxArguments, key), define("lower", 1, 1, lower),
		define("members", 2, 2, func(v ...ref.Val) ref.Val { return members(v[0], v[1]) }),
	)...)
})

func define(name string, least, most int, call func(...ref.Val) ref.Val) cel.EnvOption {
	options := []cel.FunctionOpt{cel.SingletonFunctionBinding(call)}
	for count := least; count <= most; count++ {
		options = append(options, cel.Overload(fmt.Sprint(name, count), slices.Repeat([]*cel.Type{cel.DynType}, count), cel.DynType))
	}
	return cel.Function(name, options...)
}

// first is the first value that is not null or an empty text.
func first(values ...ref.Val) ref.Val {
	for _, value := range values[:len(values)-1] {
		if value != types.NullValue && value != types.String("") {
			return value
		}
	}
	return values[len(values)-1]
}

var keyEscapes = strings.NewReplacer("%", "%25", ":", "%3A")

// key joins the parts of an id, so that different parts never give the same one. It is null if a part is missing.
// Keys are stored, so this must never change.
func key(values ...ref.Val) ref.Val {
	parts := make([]string, len(values))
	for i, value := range values {
		text, named := textOf(value)
		if !named {
			return types.NullValue
		}
		parts[i] = keyEscapes.Replace(text)
	}
	return types.String(strings.Join(parts, ":"))
}

// lower also takes true and false, which some sources send as texts.
func lower(values ...ref.Val) ref.Val {
	switch value := values[0].(type) {
	case types.String:
		return types.String(strings.ToLower(string(value)))
	case types.Bool:
		return value.ConvertToType(types.StringType)
	}
	return types.NewErr("lower() needs a text, and has none")
}
