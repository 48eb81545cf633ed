package api

import "net/http"

// ListLateEntries implements ServerInterface.
func (s *Server) ListLateEntries(w http.ResponseWriter, r *http.Request, _ ListLateEntriesParams) {
	fail(w, r, problem(http.StatusNotFound, "there is no such route"))
}
