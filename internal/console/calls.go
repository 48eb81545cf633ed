package console

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"

	"ledger/api"
)

// call is one request to the API.
type call struct {
	method, address string
	contentType     string
	body            io.Reader
}

// reply receives the API's answer. A successful download is streamed to the browser; anything else is buffered.
type reply struct {
	browser  http.ResponseWriter
	filename string // set for a download
	header   http.Header
	status   int
	kept     bytes.Buffer
}

func (r *reply) Header() http.Header { return r.header }

// Unwrap lets the API lengthen the connection's deadlines for a large file.
func (r *reply) Unwrap() http.ResponseWriter { return r.browser }

func (r *reply) passesOn() bool { return r.filename != "" && r.status == http.StatusOK }

func (r *reply) WriteHeader(status int) {
	if r.status = status; r.passesOn() {
		maps.Copy(r.browser.Header(), r.header)
		if r.filename != asNamed {
			r.browser.Header().Set("Content-Disposition", `attachment; filename="`+r.filename+`"`)
		}
	}
}

func (r *reply) Write(data []byte) (int, error) {
	if r.status == 0 {
		r.WriteHeader(http.StatusOK)
	}
	if r.passesOn() {
		return r.browser.Write(data)
	}
	return r.kept.Write(data)
}

// send makes a call as the signed-in user. A reply that is not a success is an *api.Problem.
func (req *request) send(c call, filename string) ([]byte, error) {
	request, err := http.NewRequestWithContext(req.r.Context(), c.method, c.address, c.body)
	if err != nil {
		return nil, err
	}
	request.Host = req.r.Host
	request.Header.Set("Authorization", "Bearer "+req.secret)
	request.Header.Set("Content-Type", c.contentType)

	answer := &reply{browser: req.w, filename: filename, header: http.Header{}}
	req.routes.ServeHTTP(answer, request)
	if answer.status == 0 {
		answer.WriteHeader(http.StatusOK) // an empty file
	}
	if answer.status < http.StatusMultipleChoices {
		return answer.kept.Bytes(), nil
	}
	problem := new(api.Problem)
	if err := json.Unmarshal(answer.kept.Bytes(), problem); err != nil {
		return nil, err
	}
	return nil, problem
}

// asNamed is the filename of a download that keeps the name that the API gives it.
const asNamed = "*"

// download streams a reply to the browser as a file.
func (req *request) download(c call, filename string) error {
	_, err := req.send(c, filename)
	return err
}

func decoded[Reply any](req *request, c call) (reply Reply, err error) {
	text, err := req.send(c, "")
	if err == nil {
		err = json.Unmarshal(text, &reply, api.Lenient)
	}
	return reply, err
}

func getting(address string) call {
	return call{method: http.MethodGet, address: address, body: http.NoBody}
}

func get[Reply any](req *request, path string, pairs ...string) (Reply, error) {
	return decoded[Reply](req, getting(link(path, pairs...)))
}

func post[Reply any](req *request, path string, body any) (reply Reply, err error) {
	text, err := json.Marshal(body)
	if err != nil {
		return reply, refuse(http.StatusBadRequest, "the form has text that is not UTF-8")
	}
	return decoded[Reply](req, call{http.MethodPost, path, "application/json", bytes.NewReader(text)})
}

// pick returns some of a page's parameters as pairs, for an API call that uses the same names.
func pick(values url.Values, names ...string) (pairs []string) {
	for _, name := range names {
		pairs = append(pairs, name, values.Get(name))
	}
	return pairs
}
