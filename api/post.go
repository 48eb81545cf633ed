package api

import "net/http"

// PostEvent implements ServerInterface.
func (s *Server) PostEvent(w http.ResponseWriter, r *http.Request) {
	fail(w, r, problem(http.StatusNotFound, "there is no such route"))
}
