package api

import "net/http"

// Export implements ServerInterface.
func (s *Server) Export(w http.ResponseWriter, r *http.Request, _ string, _ ExportParams) {
	fail(w, r, problem(http.StatusNotFound, "there is no such route"))
}
