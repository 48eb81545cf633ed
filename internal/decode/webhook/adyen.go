package webhook

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"ledger/internal/decode/rawjson"
)

// adyenItem is the part of an item that Adyen signs.
type adyenItem struct {
	PSPReference        string `json:"pspReference"`
	OriginalReference   string `json:"originalReference"`
	MerchantAccountCode string `json:"merchantAccountCode"`
	MerchantReference   string `json:"merchantReference"`
	Amount              struct {
		Value    int64  `json:"value"`
		Currency string `json:"currency"`
	} `json:"amount"`
	EventCode      string         `json:"eventCode"`
	Success        jsontext.Value `json:"success"`
	AdditionalData struct {
		Signature string `json:"hmacSignature"`
	} `json:"additionalData"`
}

func (i adyenItem) signedText() []byte {
	return []byte(strings.Join([]string{
		i.PSPReference, i.OriginalReference, i.MerchantAccountCode, i.MerchantReference,
		strconv.FormatInt(i.Amount.Value, 10), i.Amount.Currency, i.EventCode, string(rawjson.Unquote(i.Success)),
	}, ":"))
}

// isAmbiguous reports whether the same signed text could be cut into other fields. Only the merchant's own reference may
// hold the separator.
func (i adyenItem) isAmbiguous() bool {
	return strings.Contains(i.PSPReference+i.OriginalReference+i.MerchantAccountCode+i.Amount.Currency+i.EventCode+string(i.Success), ":")
}

// Adyen checks the signature of each item, under any of a list of keys. A message without items, such as a notice of
// changed bank details, has a signature of its whole body in a header.
func Adyen(list string) (Verifier, error) {
	errKey := errors.New("give the webhook's HMAC key, which is hexadecimal")
	var keys secrets
	for _, secret := range splitSecrets(list) {
		key, err := hex.DecodeString(secret)
		if err != nil {
			return nil, errKey
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, errKey
	}
	check := func(text []byte, encoded string) error {
		if encoded == "" {
			return errors.New("the message has no signature: turn on HMAC for this webhook")
		}
		if signature, err := base64.StdEncoding.DecodeString(encoded); err != nil || !keys.signed(text, signature) {
			return errSignature
		}
		return nil
	}
	return func(header http.Header, body []byte, _ time.Time) error {
		var message struct {
			Items []struct {
				Item adyenItem `json:"NotificationRequestItem"`
			} `json:"notificationItems"`
		}
		// A repeated name is refused, so the mapping reads the very values that were checked.
		if json.Unmarshal(body, &message, jsontext.AllowInvalidUTF8(true)) != nil {
			return errors.New("the body is not a webhook in JSON: choose that method for it in Adyen's Customer Area")
		}
		if len(message.Items) == 0 {
			return check(body, header.Get("HmacSignature"))
		}
		for _, wrapper := range message.Items {
			if wrapper.Item.isAmbiguous() {
				return errSignature
			}
			if err := check(wrapper.Item.signedText(), wrapper.Item.AdditionalData.Signature); err != nil {
				return err
			}
		}
		return nil
	}, nil
}
