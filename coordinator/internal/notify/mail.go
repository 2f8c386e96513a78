package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"mime/quotedprintable"
	"net"
	"net/mail"
	"net/smtp"
	"strings"
	"time"
	"unicode/utf8"

	"drover.dev/drover/pkg/api"
)

func sendMail(ctx context.Context, to *api.SMTP, trust *tls.Config, n api.Notification) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", to.Server)
	if err != nil {
		return err
	}
	defer conn.Close()
	// net/smtp takes no context.
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })()
	trust.ServerName, _, _ = net.SplitHostPort(to.Server) // validated
	line := conn
	if to.Security == api.ImplicitTLS {
		line = tls.Client(conn, trust)
	}
	client, err := smtp.NewClient(line, trust.ServerName)
	if err != nil {
		return fmt.Errorf("no greeting from the mail server: %w", err)
	}
	if to.Security == api.StartTLS {
		if err := client.StartTLS(trust); err != nil {
			return fmt.Errorf("STARTTLS: %w", err)
		}
	}
	if to.Username != "" {
		if err := client.Auth(smtp.PlainAuth("", to.Username, to.Password, trust.ServerName)); err != nil {
			return fmt.Errorf("log in as %s: %w", to.Username, err)
		}
	}
	return submit(client, to, n)
}

func submit(client *smtp.Client, to *api.SMTP, n api.Notification) error {
	from, fromErr := mail.ParseAddress(to.From)
	recipients, toErr := mail.ParseAddressList(strings.Join(to.To, ", "))
	if err := errors.Join(fromErr, toErr); err != nil {
		return err
	}
	if err := client.Mail(envelope(from)); err != nil {
		return fmt.Errorf("send as %s: %w", from.Address, err)
	}
	for _, recipient := range recipients {
		if err := client.Rcpt(envelope(recipient)); err != nil {
			return fmt.Errorf("send to %s: %w", recipient.Address, err)
		}
	}
	data, err := client.Data()
	if err != nil {
		return err
	}
	if _, err := data.Write(compose(from, recipients, n)); err != nil {
		return err
	}
	if err := data.Close(); err != nil {
		return err
	}
	_ = client.Quit() // the mail has been accepted
	return nil
}

// envelope returns an address as SMTP takes it. Parsing has taken the quotes off its local part.
func envelope(a *mail.Address) string {
	bracketed := (&mail.Address{Address: a.Address}).String()
	return bracketed[1 : len(bracketed)-1]
}

// headerText returns text as one line that a mail reader shows as it is. Package mime folds no long line, and lets
// through what a reader would take for an encoded word.
func headerText(text string) string {
	// So many bytes keep an encoded word and the header's name within 76 characters.
	const wordBytes, plainBytes = 39, 200
	text = strings.Join(strings.Fields(strings.ToValidUTF8(text, "\uFFFD")), " ")
	if len(text) <= plainBytes && !strings.Contains(text, "=?") && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return text
	}
	var words []string
	for text != "" {
		n := min(len(text), wordBytes)
		for n < len(text) && !utf8.RuneStart(text[n]) {
			n--
		}
		words, text = append(words, "=?utf-8?b?"+base64.StdEncoding.EncodeToString([]byte(text[:n]))+"?="), text[n:]
	}
	return strings.Join(words, "\r\n ")
}

func compose(from *mail.Address, to []*mail.Address, n api.Notification) []byte {
	recipients := make([]string, len(to))
	for i, address := range to {
		recipients[i] = address.String()
	}
	var text bytes.Buffer
	for _, header := range [][2]string{
		{"From", from.String()},
		{"To", strings.Join(recipients, ",\r\n ")},
		{"Subject", headerText("[Drover] " + n.Subject)},
		{"Date", n.At.Format(time.RFC1123Z)},
		// The same on a retry, so that a mail that went twice is shown once.
		{"Message-ID", fmt.Sprintf("<%s.%d%s>", n.ID, n.At.Unix(), from.Address[strings.LastIndex(from.Address, "@"):])},
		{"Auto-Submitted", "auto-generated"},
		{"MIME-Version", "1.0"},
		{"Content-Type", "text/plain; charset=utf-8"},
		{"Content-Transfer-Encoding", "quoted-printable"},
	} {
		text.WriteString(header[0] + ": " + header[1] + "\r\n")
	}
	text.WriteString("\r\n")
	body := quotedprintable.NewWriter(&text)
	// Writing to memory does not fail.
	_, _ = body.Write([]byte(n.Message + "\n"))
	_ = body.Close()
	return text.Bytes()
}
