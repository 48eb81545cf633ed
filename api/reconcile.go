package api

import "net/http"

// Reconcile implements ServerInterface.
func (s *Server) Reconcile(w http.ResponseWriter, r *http.Request, _ ReconcileParams) {
	fail(w, r, problem(http.StatusNotFound, "there is no such route"))
}
