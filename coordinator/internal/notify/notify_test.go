package notify

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/http"
	"net/http/httptest"
	"net/mail"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"drover.dev/drover/coordinator/internal/seal"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newService(t *testing.T, channels ...api.Channel) *Service {
	t.Helper()
	st, storeErr := store.OpenInMemory()
	key, keyErr := seal.NewKey(seal.Generate())
	must(t, errors.Join(storeErr, keyErr, st.CatchUp(t.Context())))
	t.Cleanup(func() { _ = st.Close() })
	s := &Service{Store: st, Key: key}
	for _, c := range channels {
		_, err := s.PutChannel(t.Context(), c)
		must(t, err)
	}
	return s
}

func (s *Service) post(t *testing.T, key Key, n api.Notification) {
	t.Helper()
	s.commit(t.Context(), func(tx *store.Tx) { Post(tx, key, n, time.Now()) })
}

// retry brings the next try forward, and makes it.
func (s *Service) retry(ctx context.Context, name api.ChannelName) api.Delivery {
	id := All(s.Store.State())[0].ID
	s.commit(ctx, func(tx *store.Tx) { editPending(tx, id, name, func(d *api.Delivery) { d.NextTry = time.Time{} }) })
	s.flush(ctx, name)
	return All(s.Store.State())[0].Deliveries[0]
}

// mailbox is the back end of a real SMTP server.
type mailbox struct {
	busy       atomic.Bool
	recipients chan string
	mails      chan []byte
}

type session struct {
	*mailbox
	known bool
}

func (*session) AuthMechanisms() []string { return []string{sasl.Plain} }
func (*session) Reset()                   {}
func (*session) Logout() error            { return nil }

func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, username, password string) error {
		if s.known = username == "drover" && password == "hunter2"; !s.known {
			return smtp.ErrAuthFailed
		}
		return nil
	}), nil
}

func (s *session) Mail(string, *smtp.MailOptions) error {
	if s.busy.Swap(false) {
		return &smtp.SMTPError{Code: 451, Message: "try later"}
	}
	if !s.known {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error { s.recipients <- to; return nil }

func (s *session) Data(r io.Reader) error {
	data, err := io.ReadAll(r)
	s.mails <- data
	return err
}

func pemOf(server *httptest.Server) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

func startMailServer(t *testing.T, security api.MailSecurity) (*mailbox, api.Channel) {
	t.Helper()
	// Only for its certificate, which is good for 127.0.0.1.
	web := httptest.NewTLSServer(nil)
	web.Close()
	box, config := &mailbox{recipients: make(chan string, 9), mails: make(chan []byte, 9)}, &tls.Config{Certificates: web.TLS.Certificates}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &session{mailbox: box}, nil }))
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	if security == api.ImplicitTLS {
		listener = tls.NewListener(listener, config)
	}
	if security == api.StartTLS {
		server.TLSConfig = config
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return box, api.Channel{Name: "mail", CA: pemOf(web), SMTP: &api.SMTP{
		Server: listener.Addr().String(), Security: security, Username: "drover", Password: "hunter2",
		From: "Drover <drover@example.com>", To: []string{"ops@example.com", `"Müller, Jo" <jo@example.com>`},
	}}
}

func TestMailIsRetriedUntilTheServerTakesIt(t *testing.T) {
	for _, security := range []api.MailSecurity{api.StartTLS, api.ImplicitTLS} {
		box, channel := startMailServer(t, security)
		box.busy.Store(true)
		s := newService(t, channel)
		const message = "Größe\n.\nstill the body"
		s.post(t, "a", api.Notification{Subject: "Größe\r\nBcc: x@example.com", Message: message})
		if d := s.retry(t.Context(), "mail"); d.State != api.DeliveryPending || !strings.Contains(d.Error, "try later") || !d.NextTry.After(time.Now()) {
			t.Fatalf("after a refusal, the delivery is %+v", d)
		}
		if d := s.retry(t.Context(), "mail"); d.State != api.DeliverySent || d.Attempts != 2 {
			t.Fatalf("after the retry, the delivery is %+v", d)
		}
		got, err := mail.ReadMessage(bytes.NewReader(<-box.mails))
		must(t, err)
		subject, _ := new(mime.WordDecoder).DecodeHeader(got.Header.Get("Subject"))
		body, _ := io.ReadAll(quotedprintable.NewReader(got.Body))
		if subject != "[Drover] Größe Bcc: x@example.com" || got.Header.Get("Bcc") != "" || strings.ReplaceAll(string(body), "\r", "") != message+"\n" {
			t.Errorf("got %q with %v and %q", subject, got.Header, body)
		}
		if to := []string{<-box.recipients, <-box.recipients}; !slices.Equal(to, []string{"ops@example.com", "jo@example.com"}) || len(box.mails) > 0 {
			t.Errorf("sent to %v, and %d more times", to, len(box.mails))
		}
	}
}

func TestMailIsNotSentOverALineThatCannotBeTrusted(t *testing.T) {
	_, plain := startMailServer(t, api.NoTLS)
	plain.SMTP.Security = api.StartTLS
	_, unknown := startMailServer(t, api.StartTLS)
	unknown.CA = ""
	_, wrong := startMailServer(t, api.StartTLS)
	wrong.SMTP.Password = "guess"
	for want, channel := range map[string]api.Channel{"STARTTLS": plain, "certificate": unknown, "log in as drover": wrong} {
		if _, err := newService(t, channel).TestChannel(t.Context(), "mail"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAWebhookGetsASignedBodyAndNoRedirectCountsAsSent(t *testing.T) {
	var calls atomic.Int32
	arrived := make(chan api.Notification, 1)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) == 1 {
			http.Redirect(w, r, "/login", http.StatusFound)
			return
		}
		body, _ := io.ReadAll(r.Body)
		signature := hmac.New(sha256.New, []byte("hunter2"))
		signature.Write(body)
		var n api.Notification
		if json.Unmarshal(body, &n) != nil || r.Header.Get("X-Drover-Signature") != "sha256="+hex.EncodeToString(signature.Sum(nil)) {
			t.Errorf("got %s with %v", body, r.Header)
		}
		arrived <- n
	}))
	defer server.Close()
	s := newService(t, api.Channel{Name: "hook", CA: pemOf(server), Webhook: &api.Webhook{URL: server.URL, Secret: "hunter2"}})
	s.post(t, "a", api.Notification{Subject: "hello"})
	if d := s.retry(t.Context(), "hook"); d.State != api.DeliveryPending || !strings.Contains(d.Error, "302") {
		t.Fatalf("after a redirect, the delivery is %+v", d)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go s.Run(ctx)
	s.post(t, "b", api.Notification{Subject: "second"})
	if n := <-arrived; n.ID == "" || n.Subject == "" {
		t.Errorf("got %+v", n)
	}
}

func TestSecretsAreNeitherStoredNorShown(t *testing.T) {
	closed := httptest.NewServer(nil)
	closed.Close()
	_, mailChannel := startMailServer(t, api.StartTLS)
	s := newService(t, mailChannel, api.Channel{Name: "hook", Webhook: &api.Webhook{URL: strings.Replace(closed.URL, "//", "//u:hunter2@", 1) + "/hunter2?hunter2", Secret: "hunter2"}})
	s.post(t, "a", api.Notification{})
	if d := s.retry(t.Context(), "hook"); d.Error == "" {
		t.Fatal("the webhook did not fail")
	}
	text, err := json.Marshal([]any{s.Channels(), channels.All(s.Store.State()), All(s.Store.State())})
	if must(t, err); bytes.Contains(text, []byte("hunter2")) {
		t.Errorf("a secret is in %s", text)
	}
}

func TestADeliveryIsGivenUpAfterTwoDays(t *testing.T) {
	d, posted := api.Delivery{State: api.DeliveryPending}, time.Now()
	for d.NextTry = posted; d.State == api.DeliveryPending; {
		tried(&d, errors.New("down"), posted, d.NextTry)
	}
	if d.State != api.DeliveryFailed || d.Attempts < 40 || d.Attempts > 60 {
		t.Errorf("the delivery ended as %+v", d)
	}
}

func TestAKeyPostsOnceAndKeepsItsReadState(t *testing.T) {
	s := newService(t)
	s.post(t, "a", api.Notification{})
	must(t, s.Store.Update(t.Context(), func(tx *store.Tx) error {
		if _, err := Mark(tx, api.MarkRead{IDs: []api.NotificationID{"none"}}); api.StatusOf(err) != http.StatusNotFound {
			t.Errorf("marking an unknown ID gave %v", err)
		}
		_, err := Mark(tx, api.MarkRead{All: true})
		return err
	}))
	s.post(t, "a", api.Notification{})
	if all := All(s.Store.State()); len(all) != 1 || !all[0].Read {
		t.Errorf("got %+v", all)
	}
	s.commit(t.Context(), func(tx *store.Tx) {
		for i := range keepMost {
			Post(tx, Key(fmt.Sprint(i)), api.Notification{}, time.Now())
		}
	})
	if old := expired(s.Store.State(), time.Now()); len(old) != 1 || !old[0].Read {
		t.Errorf("want the oldest dropped, got %+v", old)
	}
}
