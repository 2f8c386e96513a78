package gcp

import (
	"fmt"
	"net/http"
	"time"
)

// longestWait is how long a wait blocks before it answers that the operation is still running.
const longestWait = 2 * time.Minute

type operation struct {
	name, zone string
	// problem is set before done is closed.
	problem *refusal
	done    chan struct{}
}

func (o *operation) wire() object {
	body := object{"name": o.name, "status": "RUNNING"}
	if o.zone != "" {
		body["zone"] = linkRoot + "/zones/" + o.zone
	}
	select {
	case <-o.done:
		if body["status"] = "DONE"; o.problem != nil {
			body["httpErrorStatusCode"] = o.problem.status
			body["error"] = object{"errors": []object{{"code": o.problem.reason, "message": o.problem.message}}}
		}
	default:
	}
	return body
}

// begin starts an operation, which ends with finish's outcome after a delay.
func (a *API) begin(r *http.Request, delay time.Duration, finish func() *refusal) (object, *refusal) {
	o := &operation{name: fmt.Sprint("operation-", a.NextID()), zone: r.PathValue("zone"), done: make(chan struct{})}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.operations[o.name] = o
	body := o.wire()
	time.AfterFunc(delay, func() {
		o.problem = finish()
		close(o.done)
	})
	return body, nil
}

func (a *API) waitOperation(r *http.Request) (object, *refusal) {
	a.mu.Lock()
	o := a.operations[r.PathValue("name")]
	a.mu.Unlock()
	if o == nil || o.zone != r.PathValue("zone") {
		return nil, notFound(r.URL.Path)
	}
	select {
	case <-o.done:
	case <-time.After(longestWait):
	case <-r.Context().Done():
	}
	return o.wire(), nil
}
