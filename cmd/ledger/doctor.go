package main

import (
	"context"

	"ledger/internal/service"
)

func warnOfSetUp(context.Context, service.Config) {}
