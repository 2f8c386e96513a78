package notify

import (
	"bytes"
	"mime"
	"net/mail"
	"strings"
	"testing"
	"unicode/utf8"

	"drover.dev/drover/pkg/api"
)

func FuzzTextStaysTextInAMailsHeaders(f *testing.F) {
	for _, text := range []string{
		"plain", "a\r\nBcc: x@example.com", "a\n\nbody", "a\rb", "Größe 機械", "=?utf-8?q?a=0D=0ABcc:_x?=", "\x00\x1b[2J",
		strings.Repeat("x", 2000), strings.Repeat("機", 700),
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			t.Skip("JSON cannot carry it")
		}
		address := &mail.Address{Address: "ops@example.com"}
		raw := compose(address, []*mail.Address{address}, api.Notification{Subject: text, Message: text})
		for line := range bytes.SplitSeq(raw, []byte("\r\n")) {
			if len(line) > 998 || bytes.ContainsFunc(line, func(r rune) bool { return r < ' ' && r != '\t' || r > '~' }) {
				t.Fatalf("SMTP cannot carry the line %q", line)
			}
		}
		got, err := mail.ReadMessage(bytes.NewReader(raw))
		must(t, err)
		subject, err := new(mime.WordDecoder).DecodeHeader(got.Header.Get("Subject"))
		if must(t, err); subject != strings.Join(strings.Fields("[Drover] "+text), " ") || len(got.Header) != 9 {
			t.Errorf("got the subject %q in %v", subject, got.Header)
		}
	})
}

func TestAnAddressAddsNoHeaderAndNoRecipient(t *testing.T) {
	box, channel := startMailServer(t, api.StartTLS)
	channel.SMTP.From = "=?utf-8?q?J=C3=B6=0D=0ABcc=3A_x?= <drover@example.com>"
	channel.SMTP.To = []string{`"night shift"@example.com`}
	s := newService(t, channel)
	_, err := s.TestChannel(t.Context(), "mail")
	must(t, err)
	got, err := mail.ReadMessage(bytes.NewReader(<-box.mails))
	if must(t, err); len(got.Header) != 9 || len(box.recipients) != 1 || !strings.Contains(<-box.recipients, "night shift") {
		t.Errorf("got %v", got.Header)
	}
	for _, to := range []string{"ops@example.com\r\nBcc: x@example.com", "ops@example.com, x@example.com", "\"a\r\nb\" <ops@example.com>"} {
		channel.SMTP.To = []string{to}
		if _, err := s.PutChannel(t.Context(), channel); err == nil {
			t.Errorf("%q was taken", to)
		}
	}
}
