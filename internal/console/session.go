package console

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"net/http"
	"time"

	"ledger/api"
)

const (
	cookieName    = "ledger_session"
	sessionLength = 12 * time.Hour
)

// session is who is signed in. It is zero for nobody.
type session struct {
	api.Caller
	secret string
}

func (s session) isOperator() bool { return s.Role == "operator" }

// sessionCipher is keyed by the hash of one token's secret. Every instance knows that hash, so they need no other shared
// state, and removing a token ends only its own sessions.
func sessionCipher(secretHash [sha256.Size]byte) cipher.AEAD {
	key := sha256.Sum256(append([]byte("console session "), secretHash[:]...))
	block, _ := aes.NewCipher(key[:])              // fails only for a key of another length
	aead, _ := cipher.NewGCMWithRandomNonce(block) // fails only for another cipher
	return aead
}

// seal returns a cookie's value: the secret and the session's end, encrypted.
func seal(secret string, end time.Time) string {
	content := append(binary.BigEndian.AppendUint64(nil, uint64(end.Unix())), secret...)
	return base64.RawURLEncoding.EncodeToString(sessionCipher(sha256.Sum256([]byte(secret))).Seal(nil, nil, content, nil))
}

func (c *console) sessionOf(r *http.Request) session {
	if len(c.tokens) == 0 {
		return session{Caller: api.Caller{Name: "local", Role: "operator"}}
	}
	cookie, err := r.Cookie(cookieName)
	if err != nil {
		return session{}
	}
	sealed, err := base64.RawURLEncoding.DecodeString(cookie.Value)
	if err != nil {
		return session{}
	}
	const endBytes = 8
	for secretHash, caller := range c.tokens {
		content, err := sessionCipher(secretHash).Open(nil, nil, sealed, nil)
		if err == nil && time.Now().Unix() < int64(binary.BigEndian.Uint64(content)) {
			return session{caller, string(content[endBytes:])}
		}
	}
	return session{}
}
