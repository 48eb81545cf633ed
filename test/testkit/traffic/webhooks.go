package traffic

import (
	"fmt"
	"strings"
	"time"
)

var firstWebhook = time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)

// Stripe is a live event about an object, which has some JSON members. Its number gives its id and its time.
func Stripe(number int, eventType, members string) string {
	if !strings.Contains(members, `"currency"`) {
		members += `,"currency":"usd"`
	}
	return fmt.Sprintf(`{"id":"evt_%d","object":"event","api_version":"2025-09-30.clover","created":%d,"livemode":true,`+
		`"type":%q,"data":{"object":{%s}}}`, number, firstWebhook.Unix()+int64(number), eventType, members)
}

// AdyenItem is a successful item about the payment A1, in EUR. Its number gives its time.
func AdyenItem(number int, code, reference string, value int) string {
	original := `"originalReference":"A1",`
	if reference == "A1" {
		original = ""
	}
	return fmt.Sprintf(`{"NotificationRequestItem":{"eventCode":%q,"pspReference":%q,%s"success":"true","amount":{"value":%d,"currency":"EUR"},`+
		`"merchantAccountCode":"shop","merchantReference":"order-7","eventDate":%q}}`,
		code, reference, original, value, firstWebhook.Add(time.Duration(number)*time.Minute).Format(time.RFC3339))
}

// Adyen is a live message with some items.
func Adyen(items ...string) string {
	return `{"live":"true","notificationItems":[` + strings.Join(items, ",") + `]}`
}
