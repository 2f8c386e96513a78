package api

// AccountName names a cloud account.
type AccountName string

// Account is a cloud account that Fleets buy from. Its credentials are never shown.
type Account struct {
	Name     AccountName `json:"name"`
	Provider Provider    `json:"provider"`
	Endpoint string      `json:"endpoint,omitempty" doc:"The cloud's API, when it is not the usual one."`
	Discount float64     `json:"discountPercent,omitempty" doc:"Taken off every price."`
}

// AccountRequest adds an account or changes it.
type AccountRequest struct {
	Account
	Credentials Credentials `json:"credentials"`
}

// Credentials let the coordinator call a cloud.
type Credentials struct {
	Token string `json:"token,omitempty" doc:"A Hetzner API token with read and write access."`
}

// Validate returns the account's Problems.
func (a *Account) Validate() error {
	var p Problems
	p.CheckName("name", string(a.Name), 63)
	checkRange(&p, "discountPercent", a.Discount, 0, 99)
	return p.Err()
}
