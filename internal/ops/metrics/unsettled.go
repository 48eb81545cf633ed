package metrics

import (
	"context"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"

	"ledger/internal/store/totals"
)

// unsettled reports what processors still owe. The processor is not a label, since producers can send any name.
type unsettled struct{ pool *pgxpool.Pool }

var (
	unsettledPayments = prometheus.NewDesc("ledger_unsettled_payments",
		"Payments that are not settled, by the minimum age of their age group.", []string{"age_days", "currency"}, nil)
	unsettledAmount = prometheus.NewDesc("ledger_unsettled_amount",
		"Their share of receivable, in minor units.", []string{"age_days", "currency"}, nil)
)

func (u unsettled) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- unsettledPayments
	descriptions <- unsettledAmount
}

func (u unsettled) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	totals, err := totals.UnsettledByAge(ctx, u.pool)
	if err != nil {
		return // ledger_dependency_up says so
	}
	for _, total := range totals {
		amount, _ := total.Amount.Float64()
		labels := []string{strconv.Itoa(total.AgeDays), total.Currency}
		metrics <- prometheus.MustNewConstMetric(unsettledPayments, prometheus.GaugeValue, float64(total.Count), labels...)
		metrics <- prometheus.MustNewConstMetric(unsettledAmount, prometheus.GaugeValue, amount, labels...)
	}
}
