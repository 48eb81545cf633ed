package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/alecthomas/kong"
)

// fromFile gives a flag the content of the file that LEDGER_<FLAG>_FILE names, as Docker and Kubernetes mount secrets.
func fromFile(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	for _, variable := range flag.Envs {
		path := os.Getenv(variable + "_FILE")
		if path == "" {
			continue
		}
		if os.Getenv(variable) != "" {
			return nil, fmt.Errorf("both %s and %[1]s_FILE are set: keep one", variable)
		}
		text, err := os.ReadFile(path)
		if err != nil {
			// The path is left out, in case the secret was put there.
			return nil, fmt.Errorf("the file that %s_FILE names cannot be read: %w", variable, errors.Unwrap(err))
		}
		if value := strings.TrimRight(string(text), "\r\n"); value != "" {
			return value, nil
		}
		return nil, fmt.Errorf("the file that %s_FILE names is empty", variable)
	}
	return nil, nil
}

var (
	urlPassword = regexp.MustCompile(`(://[^:/@\s]*:)\S*@`)
	secretFlag  = regexp.MustCompile(`^--.*(password|tokens?|secret)$`)
)

// withoutSecrets removes secrets from the parser's errors, which quote a misplaced argument.
func withoutSecrets(message string, arguments []string) string {
	for i, argument := range arguments[1:] {
		if secretFlag.MatchString(arguments[i]) && argument != "" && !strings.HasPrefix(argument, "--") {
			message = strings.ReplaceAll(message, `"`+argument+`"`, `"…"`)
		}
	}
	return urlPassword.ReplaceAllString(message, "$1…@")
}
