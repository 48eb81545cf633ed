package webhook

import (
	"encoding/hex"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// stripeTolerance is that of Stripe's own libraries. Stripe signs each retry again, with its own time.
const stripeTolerance = 5 * time.Minute

// Stripe checks the header Stripe-Signature, under any of a list of secrets.
func Stripe(list string) (Verifier, error) {
	var keys secrets
	for _, secret := range splitSecrets(list) {
		keys = append(keys, []byte(secret))
	}
	if len(keys) == 0 || slices.ContainsFunc(keys, func(key []byte) bool { return !strings.HasPrefix(string(key), "whsec_") }) {
		return nil, errors.New("give the endpoint's signing secret, which begins with whsec_, and not an API key")
	}
	return func(header http.Header, body []byte, now time.Time) error {
		var stamp string
		var signatures [][]byte
		for part := range strings.SplitSeq(header.Get("Stripe-Signature"), ",") {
			switch name, value, _ := strings.Cut(strings.TrimSpace(part), "="); name {
			case "t":
				stamp = value
			case "v1":
				if signature, err := hex.DecodeString(value); err == nil {
					signatures = append(signatures, signature)
				}
			}
		}
		seconds, err := strconv.ParseInt(stamp, 10, 64)
		switch {
		case err != nil || len(signatures) == 0:
			return errors.New("the header Stripe-Signature is missing, or lacks t or v1")
		case !keys.signed(slices.Concat([]byte(stamp+"."), body), signatures...):
			return errSignature
		case now.Sub(time.Unix(seconds, 0)).Abs() > stripeTolerance:
			return errors.New("the signature's time is more than 5 minutes from ours: if this is not a replay, check this machine's clock")
		}
		return nil
	}, nil
}
