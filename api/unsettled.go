package api

import "net/http"

// ListUnsettled implements ServerInterface.
func (s *Server) ListUnsettled(w http.ResponseWriter, r *http.Request, _ ListUnsettledParams) {
	fail(w, r, problem(http.StatusNotFound, "there is no such route"))
}
