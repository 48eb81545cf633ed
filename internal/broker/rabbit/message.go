package rabbit

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"ledger/internal/broker"
	"ledger/internal/publish/outbox"
)

const (
	maxShortString = 255
	// All headers share one frame, of 128 KiB by default. A larger one ends the connection.
	maxHeaderBytes = 100 << 10
)

var (
	// The broker changes these headers at each delivery. An unreadable message is identified by its bytes, so keeping
	// them would make a new dead letter every time.
	brokersHeader = regexp.MustCompile(`^x-(delivery-count|acquired-count|death$|(first|last)-death-)`)
	cloudEvents   = regexp.MustCompile(`^cloudEvents[_:]`)
)

// received converts a delivery to a message. Its properties become headers that the decoder ignores unless --mapping
// names them: many clients generate a new message_id at each retry, so it cannot be trusted as a key.
func received(delivery *amqp.Delivery) broker.Message {
	message := broker.Message{Value: delivery.Body}
	if delivery.Timestamp.Unix() > 0 && delivery.Timestamp.Year() < 9999 { // Postgres cannot store every timestamp
		message.Time = delivery.Timestamp
	}
	for _, name := range slices.Sorted(maps.Keys(delivery.Headers)) {
		if !brokersHeader.MatchString(name) {
			message.Headers = append(message.Headers, broker.Header{Name: cloudEvents.ReplaceAllString(name, "ce_"), Value: text(delivery.Headers[name])})
		}
	}
	routingKey := delivery.RoutingKey
	if delivery.Exchange == "" { // it is then only the queue's name
		routingKey = ""
	}
	for _, property := range [...][2]string{
		{"amqp.message_id", delivery.MessageId}, {"amqp.type", delivery.Type}, {"amqp.routing_key", routingKey},
	} {
		if property[1] != "" {
			message.Headers = append(message.Headers, broker.Header{Name: property[0], Value: []byte(property[1])})
		}
	}
	return message
}

func text(value any) []byte {
	switch value := value.(type) {
	case nil:
		return nil
	case []byte:
		return value
	case time.Time:
		return value.UTC().AppendFormat(nil, time.RFC3339)
	default:
		return fmt.Append(nil, value)
	}
}

// publishing converts a message to AMQP, which has no record key.
func publishing(message outbox.Message) (amqp.Publishing, error) {
	p := amqp.Publishing{DeliveryMode: amqp.Persistent, Timestamp: time.Now(), Body: message.Value, Headers: amqp.Table{}}
	bytes := 0
	for _, header := range message.Headers {
		if bytes += len(header.Name) + len(header.Value) + 6; bytes > maxHeaderBytes || len(header.Name) > maxShortString {
			return p, fmt.Errorf("%w: its headers are over %d bytes, or a name is over %d", outbox.ErrRefused, maxHeaderBytes, maxShortString)
		}
		value := string(header.Value)
		if header.Name != "CC" && header.Name != "BCC" { // the broker would route by these
			p.Headers[header.Name] = value
		}
		if len(value) > maxShortString {
			continue
		}
		switch header.Name {
		case "ce_id", "dlq.id":
			p.MessageId = value
		case "content-type":
			p.ContentType = value
		}
	}
	return p, nil
}
