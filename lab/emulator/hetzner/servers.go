package hetzner

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"drover.dev/drover/lab/backend"
	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/pkg/api"
)

const maxUserData = 32 << 10

func selection(r *http.Request) func(name string, tags map[string]string) bool {
	query := r.URL.Query()
	selector, err := labels.Parse(query.Get("label_selector"))
	return func(name string, tags map[string]string) bool {
		return err == nil && (!query.Has("name") || query.Get("name") == name) && selector.Matches(labels.Set(tags))
	}
}

func (a *API) wire(s emulator.Server) schema.Server {
	a.mu.Lock()
	defer a.mu.Unlock()
	status, private := hcloud.ServerStatusRunning, []schema.ServerPrivateNet{}
	if a.deleting[s.ID] {
		status = hcloud.ServerStatusDeleting
	}
	if a.networked[s.ID] && s.Addresses.Private.IsValid() {
		private = append(private, schema.ServerPrivateNet{Network: 1, IP: s.Addresses.Private.String(), AliasIPs: []string{}})
	}
	return schema.Server{
		ID: s.ID, Name: s.Name, Status: string(status), PrivateNet: private, Created: s.Created, Labels: s.Tags,
		ServerType: serverType(s.Spec.Offer), Location: schema.Location{Name: string(s.Spec.Offer.Region)},
		PublicNet: schema.ServerPublicNet{IPv4: schema.ServerPublicNetIPv4{IP: s.Addresses.Public.String()}},
	}
}

// lazyServer is put in the wire format only if it is on the page that was asked for.
type lazyServer struct {
	api    *API
	server *emulator.Server
}

func (s lazyServer) MarshalJSON() ([]byte, error) { return json.Marshal(s.api.wire(*s.server)) }

func (a *API) listServers(w http.ResponseWriter, r *http.Request) {
	var servers []lazyServer
	all, wanted := a.Listed(), selection(r)
	for i, s := range all {
		if wanted(s.Name, s.Tags) {
			servers = append(servers, lazyServer{a, &all[i]})
		}
	}
	page(w, r, "servers", servers)
}

func (a *API) specOf(request schema.ServerCreateRequest, firewalls []int64) (spec backend.Spec, problem string) {
	i := slices.IndexFunc(a.Offers, func(o api.Offer) bool {
		return string(o.InstanceType) == request.ServerType.Name && string(o.Region) == request.Location
	})
	open, found := a.openings(firewalls)
	switch {
	case len(validation.IsDNS1123Subdomain(request.Name)) > 0:
		return spec, "invalid input in field 'name'"
	case i < 0:
		return spec, "unsupported location for server type"
	case len(request.UserData) > maxUserData:
		return spec, "invalid input in field 'user_data'"
	case !found:
		return spec, "firewall not found"
	case !slices.ContainsFunc(a.images(), func(image schema.Image) bool {
		return image.ID == request.Image.ID && image.Architecture == architectures[a.Offers[i].Arch]
	}):
		return spec, "the image does not fit the server type's architecture"
	case slices.ContainsFunc(request.SSHKeys, func(id int64) bool { return !a.holdsKey(id) }):
		return spec, "SSH key not found"
	}
	return backend.Spec{Name: request.Name, Offer: a.Offers[i], UserData: request.UserData, Firewalled: len(firewalls) > 0, Open: open}, ""
}

func (a *API) createServer(w http.ResponseWriter, r *http.Request) {
	request := schema.ServerCreateRequest{Labels: &map[string]string{}}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		refuse(w, http.StatusBadRequest, hcloud.ErrorCodeJSONError, err.Error())
		return
	}
	var firewalls []int64
	for _, f := range request.Firewalls {
		firewalls = append(firewalls, f.Firewall)
	}
	spec, problem := a.specOf(request, firewalls)
	if problem != "" {
		invalid(w, problem)
		return
	}
	fails := a.Strikes(func(f *emulator.Faults) *int { return &f.FailedCreates })
	if fails {
		spec.UserData = ""
	}
	snapshot, _ := a.Snapshot(request.Image.ID)
	server, err := a.Restore(r.Context(), spec, *request.Labels, snapshot.ID)
	if err != nil {
		refuseCreate(w, err)
		return
	}
	a.mu.Lock()
	a.attached[server.ID], a.networked[server.ID] = firewalls, len(request.Networks) > 0
	a.mu.Unlock()
	action := a.begin("create_server", a.Faults().CreateTime, func() error {
		if fails {
			return errors.New("the server could not be placed")
		}
		return nil
	})
	if a.Strikes(func(f *emulator.Faults) *int { return &f.LostReplies }) {
		lost(w)
		return
	}
	reply(w, http.StatusCreated, schema.ServerCreateResponse{Server: a.wire(server), Action: action, NextActions: []schema.Action{}})
}

func refuseCreate(w http.ResponseWriter, err error) {
	switch {
	case errors.Is(err, emulator.ErrSoldOut):
		refuse(w, http.StatusPreconditionFailed, hcloud.ErrorCodeResourceUnavailable, "the server type is unavailable in this location")
	case errors.Is(err, emulator.ErrQuota):
		refuse(w, http.StatusForbidden, hcloud.ErrorCodeResourceLimitExceeded, "server limit reached")
	case errors.Is(err, emulator.ErrNameTaken):
		refuse(w, http.StatusConflict, hcloud.ErrorCodeUniquenessError, "server name is already used")
	case errors.Is(err, emulator.ErrBadImage):
		invalid(w, err.Error())
	default:
		refuse(w, http.StatusInternalServerError, hcloud.ErrorCodeServiceError, err.Error())
	}
}

func (a *API) deleteServer(w http.ResponseWriter, r *http.Request) {
	id := pathID(r)
	if _, found := a.Get(id); !found {
		notFound(w)
		return
	}
	a.mu.Lock()
	locked := a.deleting[id]
	a.deleting[id] = true
	a.mu.Unlock()
	if locked {
		refuse(w, http.StatusLocked, hcloud.ErrorCodeLocked, "the server is being deleted")
		return
	}
	fails := a.Strikes(func(f *emulator.Faults) *int { return &f.FailedDeletes })
	action := a.begin("delete_server", a.Faults().DeleteTime, func() error {
		err := errors.New("the server could not be deleted")
		if !fails {
			err = a.Destroy(r.Context(), id)
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		if delete(a.deleting, id); err == nil {
			delete(a.attached, id)
		}
		return err
	})
	reply(w, http.StatusOK, schema.ServerDeleteResponse{Action: action})
}
