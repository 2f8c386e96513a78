package notify

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"drover.dev/drover/pkg/api"
)

// chatText keeps a name or a cloud's error from being read as a link or a mention.
var chatText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func postWebhook(ctx context.Context, to *api.Webhook, trust *tls.Config, n api.Notification) error {
	body, err := json.Marshal(struct {
		api.Notification
		// Text is the field that chat services show.
		Text string `json:"text"`
	}{n, chatText.Replace(n.Subject + "\n" + n.Message)})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	if to.Secret != "" {
		signature := hmac.New(sha256.New, []byte(to.Secret))
		signature.Write(body)
		request.Header.Set("X-Drover-Signature", "sha256="+hex.EncodeToString(signature.Sum(nil)))
	}
	client := http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trust, DisableKeepAlives: true},
		// A redirect turns the POST into a GET, whose success would pass for a delivery.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}

// withoutURL keeps a token in the URL out of errors, which are stored and shown.
func withoutURL(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err
	}
	return err
}
