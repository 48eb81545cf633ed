// Package webhook checks that a request was signed by a processor. No error of it shows a secret or a right signature.
package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"net/http"
	"strings"
	"time"
)

// Verifier refuses a request that its processor has not signed.
type Verifier func(header http.Header, body []byte, now time.Time) error

var errSignature = errors.New("the signature is wrong: check that the secret is this endpoint's, and that nothing changes the body on its way")

// secrets are the keys that are accepted. There are two during a rotation.
type secrets [][]byte

func splitSecrets(list string) []string {
	return strings.FieldsFunc(list, func(c rune) bool { return strings.ContainsRune(", \t\r\n", c) })
}

// signed reports whether one of the signatures is the HMAC-SHA256 of a text under one of the secrets. Its time does not
// depend on how much of a signature is right.
func (s secrets) signed(text []byte, signatures ...[]byte) (right bool) {
	for _, secret := range s {
		mac := hmac.New(sha256.New, secret)
		mac.Write(text)
		expected := mac.Sum(nil)
		for _, signature := range signatures {
			right = hmac.Equal(signature, expected) || right
		}
	}
	return right
}
