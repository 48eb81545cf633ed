package broker

const placeholderHeader = "ledger.unread"

// Placeholder takes the place of something that was too large to read, and says why. It has no value, so it can only
// become a dead letter. identity tells it from others that say the same.
func Placeholder(why, identity string) Message {
	return Message{Headers: []Header{{placeholderHeader, []byte(why)}, {placeholderHeader + ".id", []byte(identity)}}}
}

// Unread is what a Placeholder says. It is empty for any other message.
func (m *Message) Unread() string {
	if len(m.Value) == 0 && len(m.Headers) > 0 && m.Headers[0].Name == placeholderHeader {
		return string(m.Headers[0].Value)
	}
	return ""
}
