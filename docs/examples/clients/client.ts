// Posts a capture and reads it back. docs/producers.md says how to generate ./ledger.ts.
import createClient from "openapi-fetch";
import type { paths } from "./ledger.ts";

const ledger = createClient<paths>({ baseUrl: process.env.LEDGER_URL ?? "http://127.0.0.1:8080" });

const posted = await ledger.POST("/v1/events", {
  body: { id: "evt_1", type: "payment.captured", payment_id: "pay_1", merchant_id: "cafe", amount: 450, currency: "USD" },
});
if (posted.error) throw new Error(posted.error.detail);

const event = await ledger.GET("/v1/events/{id}", { params: { path: { id: posted.data.id }, query: { wait: "30s" } } });
const balances = await ledger.GET("/v1/balances", { params: { query: { prefix: "liabilities:merchants:" } } });
for (const { account, balance, currency } of balances.data?.items ?? []) {
  console.log(`${event.data?.outcome} ${account} ${balance} ${currency}`);
}
