package api

import (
	"crypto/x509"
	"net"
	"net/mail"
	"net/url"
	"slices"
)

// Channel is where notifications are sent: by mail or to a webhook.
type Channel struct {
	Name    ChannelName `json:"name"`
	SMTP    *SMTP       `json:"smtp,omitempty"`
	Webhook *Webhook    `json:"webhook,omitempty"`
	CA      string      `json:"ca,omitempty" doc:"PEM certificates to trust in place of the system's."`
}

// MailSecurity says how the connection to a mail server is protected.
type MailSecurity string

// The ways to reach a mail server.
const (
	StartTLS    MailSecurity = "starttls"
	ImplicitTLS MailSecurity = "tls"
	NoTLS       MailSecurity = "none"
)

// SMTP sends each notification as a mail.
type SMTP struct {
	Server   string       `json:"server" doc:"Host and port, such as smtp.example.com:587."`
	Security MailSecurity `json:"security,omitempty" doc:"starttls (the default, and then required of the server), tls or none."`
	From     string       `json:"from"`
	To       []string     `json:"to"`
	Username string       `json:"username,omitempty"`
	Password string       `json:"password,omitempty" doc:"Stored sealed, and never shown."`
}

// Webhook posts each notification as JSON.
type Webhook struct {
	URL    string `json:"url" doc:"Stored sealed, because it often holds a token. Only its host is shown."`
	Secret string `json:"secret,omitempty" doc:"Signs each body with HMAC-SHA256. Stored sealed, and never shown."`
}

// Validate fills in a channel's defaults and returns its Problems.
func (c *Channel) Validate() error {
	var p Problems
	p.CheckName("name", string(c.Name), 63)
	if c.CA != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(c.CA)) {
		p.Add("ca", "holds no certificate: give one in PEM")
	}
	switch {
	case (c.SMTP == nil) == (c.Webhook == nil):
		p.Add("smtp", "give either smtp or webhook")
	case c.SMTP != nil:
		c.SMTP.validate(&p)
	default:
		if u, err := url.Parse(c.Webhook.URL); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
			p.Add("webhook.url", "not a URL: write one such as https://hooks.example.com/drover")
		}
	}
	return p.Err()
}

func (s *SMTP) validate(p *Problems) {
	if s.Security == "" {
		s.Security = StartTLS
	}
	if host, port, err := net.SplitHostPort(s.Server); err != nil || host == "" || port == "" {
		p.Add("smtp.server", "%q is not a host and port: write one such as smtp.example.com:587", s.Server)
	}
	if !slices.Contains([]MailSecurity{StartTLS, ImplicitTLS, NoTLS}, s.Security) {
		p.Add("smtp.security", "%q is not known: use starttls, tls or none", s.Security)
	}
	if (s.Username == "") != (s.Password == "") {
		p.Add("smtp.password", "give both a user name and a password, or neither")
	} else if s.Password != "" && s.Security == NoTLS {
		p.Add("smtp.security", "the password would travel in the clear: use starttls or tls")
	}
	if len(s.To) == 0 {
		p.Add("smtp.to", "missing: give at least one address")
	}
	check := func(field, address string) {
		if _, err := mail.ParseAddress(address); err != nil {
			p.Add(field, "%q is not a mail address: write one such as ops@example.com", address)
		}
	}
	check("smtp.from", s.From)
	for i, to := range s.To {
		check(indexed("smtp.to", i), to)
	}
}

// Redacted returns the channel without its secrets.
func (c Channel) Redacted() Channel {
	if c.SMTP != nil {
		c.SMTP = new(*c.SMTP)
		c.SMTP.Password = ""
	}
	if c.Webhook != nil {
		u, _ := url.Parse(c.Webhook.URL) // validated
		c.Webhook = &Webhook{URL: u.Scheme + "://" + u.Host + "/..."}
	}
	return c
}

// MarkRead sets the read state of notifications.
type MarkRead struct {
	IDs    []NotificationID `json:"ids,omitempty"`
	All    bool             `json:"all,omitempty"`
	Unread bool             `json:"unread,omitempty" doc:"Mark them as not read."`
}
