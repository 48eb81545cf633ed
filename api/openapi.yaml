openapi: 3.0.3
info:
  title: ledger
  version: "1"
  description: |
    Balances, the journal and dead letters of a double-entry ledger.

    Amounts are integers in the currency's ISO 4217 minor unit. Totals have no upper bound, so read them without a
    float. Ids in paths are percent-encoded. A list takes `limit` and `cursor`, and its `next` is the cursor of the
    following page, or null on the last. A page of large items ends at about 4 MiB, so it may have fewer than `limit`:
    only `next` says whether the list has ended. A cursor remembers its list's filters. A parameter that another route
    takes, or a misspelling of one, gets 400; other unknown parameters are ignored. Errors are RFC 9457 problem documents.

    Any token may read, reconcile and convert a report, which change nothing. Posting an event needs the role `producer` or `operator`,
    and everything else `operator`. A merchant's token may only read that merchant's routes under /v1/merchants.
security:
  - token: []

paths:
  /v1/balances:
    get:
      operationId: listBalances
      summary: Balances, by account and currency
      parameters:
        - { name: prefix, in: query, description: Only accounts whose name begins with this., schema: { type: string } }
        - $ref: "#/components/parameters/currency_param"
        - $ref: "#/components/parameters/period_param"
        - $ref: "#/components/parameters/from_param"
        - $ref: "#/components/parameters/through_param"
        - $ref: "#/components/parameters/at_param"
        - $ref: "#/components/parameters/effective_at_param"
        - $ref: "#/components/parameters/through_seq_param"
        - $ref: "#/components/parameters/limit_param"
        - $ref: "#/components/parameters/cursor_param"
      responses:
        "200": { description: A page. All pages use the seq of the first page., content: { application/json: { schema: { $ref: "#/components/schemas/BalanceList" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/accounts/{account}:
    get:
      operationId: getAccount
      summary: One account
      parameters:
        - $ref: "#/components/parameters/account_param"
        - $ref: "#/components/parameters/period_param"
        - $ref: "#/components/parameters/from_param"
        - $ref: "#/components/parameters/through_param"
        - $ref: "#/components/parameters/at_param"
        - $ref: "#/components/parameters/effective_at_param"
        - $ref: "#/components/parameters/through_seq_param"
      responses:
        "200": { description: The account., content: { application/json: { schema: { $ref: "#/components/schemas/Account" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/accounts/{account}/entries:
    get:
      operationId: getStatement
      summary: An account's statement, with running balances
      parameters:
        - $ref: "#/components/parameters/account_param"
        - { name: newest_first, in: query, description: "The default is oldest first.", schema: { type: boolean } }
        - $ref: "#/components/parameters/currency_param"
        - $ref: "#/components/parameters/period_param"
        - $ref: "#/components/parameters/from_param"
        - $ref: "#/components/parameters/through_param"
        - $ref: "#/components/parameters/at_param"
        - $ref: "#/components/parameters/through_seq_param"
        - $ref: "#/components/parameters/limit_param"
        - $ref: "#/components/parameters/cursor_param"
      responses:
        "200": { description: A page. All pages use the seq of the first page., content: { application/json: { schema: { $ref: "#/components/schemas/Statement" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/trial-balance:
    get:
      operationId: getTrialBalance
      summary: All debits and credits, per currency
      parameters:
        - $ref: "#/components/parameters/period_param"
        - $ref: "#/components/parameters/from_param"
        - $ref: "#/components/parameters/through_param"
        - $ref: "#/components/parameters/at_param"
        - $ref: "#/components/parameters/effective_at_param"
        - $ref: "#/components/parameters/through_seq_param"
      responses:
        "200": { description: The totals., content: { application/json: { schema: { $ref: "#/components/schemas/TrialBalance" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/journal:
    get:
      operationId: listJournal
      summary: The journal, oldest entry first
      description: Entries become visible in the order of seq, so a cursor never skips one. A cursor from after the point to which the database was restored gets 409.
      parameters:
        - $ref: "#/components/parameters/limit_param"
        - $ref: "#/components/parameters/cursor_param"
      responses:
        "200": { description: A page., content: { application/json: { schema: { $ref: "#/components/schemas/Journal" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/journal/late:
    get:
      operationId: listLateEntries
      summary: Entries that were booked after a close but belong before it
      description: Takes a closed period, or else both effective_at and through_seq.
      parameters:
        - $ref: "#/components/parameters/period_param"
        - $ref: "#/components/parameters/effective_at_param"
        - $ref: "#/components/parameters/through_seq_param"
        - $ref: "#/components/parameters/limit_param"
        - $ref: "#/components/parameters/cursor_param"
      responses:
        "200": { description: "A page, oldest entry first.", content: { application/json: { schema: { $ref: "#/components/schemas/EntryList" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/exports/{report}:
    get:
      operationId: export
      summary: The journal, a statement, the trial balance or the late entries, as a file
      description: The file is streamed. If it cannot be finished the connection is cut, so a short file never looks complete.
      parameters:
        - { name: report, in: path, required: true, description: "journal, statement, trial-balance or late.", schema: { type: string } }
        - { name: format, in: query, description: "csv, the default, or hledger.", schema: { type: string } }
        - { name: account, in: query, description: The account of a statement., schema: { type: string } }
        - { name: prefix, in: query, description: "For the trial balance, only accounts whose name begins with this.", schema: { type: string } }
        - $ref: "#/components/parameters/currency_param"
        - $ref: "#/components/parameters/period_param"
        - $ref: "#/components/parameters/from_param"
        - $ref: "#/components/parameters/through_param"
        - $ref: "#/components/parameters/at_param"
        - $ref: "#/components/parameters/effective_at_param"
        - $ref: "#/components/parameters/through_seq_param"
      responses:
        "200":
          description: The file. Its amounts are in major units.
          headers:
            Ledger-Seq: { description: The last journal entry that it includes., schema: { type: integer, format: int64 } }
          content: { text/csv: { schema: { type: string } }, text/plain: { schema: { type: string } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/periods:
    get:
      operationId: listPeriods
      summary: The months from the first entry or close through this one, newest first
      responses:
        "200": { description: "Of the months before the first close, at most the last 24.", content: { application/json: { schema: { $ref: "#/components/schemas/PeriodList" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/periods/{month}:
    get:
      operationId: getPeriod
      summary: A month, with its close or its checklist
      parameters:
        - $ref: "#/components/parameters/month_param"
      responses:
        "200": { description: "The month.", content: { application/json: { schema: { $ref: "#/components/schemas/Period" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/periods/{month}/close:
    post:
      operationId: closePeriod
      summary: Close a month, so that its figures never change
      description: 409 means that the checklist is not clear, or that this is not the month to close.
      parameters:
        - $ref: "#/components/parameters/month_param"
      requestBody: { content: { application/json: { schema: { $ref: "#/components/schemas/CloseRequest" } } } }
      responses:
        "200": { description: "The month, with the checklist that it was closed on.", content: { application/json: { schema: { $ref: "#/components/schemas/Period" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/periods/{month}/reopen:
    post:
      operationId: reopenPeriod
      summary: Undo the latest close
      parameters:
        - $ref: "#/components/parameters/month_param"
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/NoteRequest" } } } }
      responses:
        "200": { description: "The month.", content: { application/json: { schema: { $ref: "#/components/schemas/Period" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/reports/{report}:
    get:
      operationId: getReport
      summary: A financial report of a period
      description: The default period is this month, and the default for through is today.
      parameters:
        - $ref: "#/components/parameters/report_param"
        - $ref: "#/components/parameters/period_param"
        - $ref: "#/components/parameters/from_param"
        - $ref: "#/components/parameters/through_param"
        - $ref: "#/components/parameters/depth_param"
        - $ref: "#/components/parameters/currency_param"
        - $ref: "#/components/parameters/report_format_param"
      responses:
        "200": { $ref: "#/components/responses/ReportFile" }
        default: { $ref: "#/components/responses/Failure" }
    post:
      operationId: convertReport
      summary: The same report, with a reporting currency too
      description: Any token that may read may call this.
      parameters:
        - { name: reporting_currency, in: query, required: true, schema: { type: string, example: USD } }
        - $ref: "#/components/parameters/report_param"
        - $ref: "#/components/parameters/period_param"
        - $ref: "#/components/parameters/from_param"
        - $ref: "#/components/parameters/through_param"
        - $ref: "#/components/parameters/depth_param"
        - $ref: "#/components/parameters/currency_param"
        - $ref: "#/components/parameters/report_format_param"
      requestBody:
        required: true
        description: "A CSV or xlsx file of up to 512 KiB, with the columns currency and rate, and perhaps date. A rate is what one unit is worth in the reporting currency."
        content: { application/octet-stream: { schema: { type: string, format: binary } } }
      responses:
        "200": { $ref: "#/components/responses/ReportFile" }
        default: { $ref: "#/components/responses/Failure" }

  /v1/reconciliations:
    post:
      operationId: reconcile
      summary: Compare a settlement report with the books, and change nothing
      parameters:
        - $ref: "#/components/parameters/id_column_param"
        - $ref: "#/components/parameters/date_column_param"
        - $ref: "#/components/parameters/date_order_param"
        - $ref: "#/components/parameters/time_zone_param"
        - $ref: "#/components/parameters/encoding_param"
        - $ref: "#/components/parameters/layout_param"
        - { name: from, in: query, description: "Also list what occurred from this moment on, and is not in the report.", schema: { $ref: "#/components/schemas/Moment" } }
        - { name: to, in: query, description: "The end of that period, exclusive. A date includes its day.", schema: { $ref: "#/components/schemas/Moment" } }
        - { name: processor, in: query, description: "Within that period, only this processor's payments.", schema: { type: string } }
        - { name: format, in: query, description: "json, the default, or csv.", schema: { type: string } }
        - { name: emit, in: query, description: Give each matched row that is not yet settled its payment.settled event., schema: { type: boolean } }
        - { name: rows, in: query, description: "all, the default, or attention, which leaves out the rows that matched and carry no note.", schema: { type: string } }
        - { name: limit, in: query, description: "List no more rows than this. The totals count them all.", schema: { type: integer, minimum: 1 } }
      requestBody: { required: true, content: { text/csv: { schema: { type: string, description: Up to 1 GiB. } } } }
      responses:
        "200":
          description: The comparison.
          headers:
            Ledger-Differences: { description: The number of differences., schema: { type: integer, format: int64 } }
          content:
            application/json: { schema: { $ref: "#/components/schemas/Reconciliation" } }
            text/csv: { schema: { type: string } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/imports:
    get:
      operationId: listImports
      summary: The imported files, newest first
      parameters:
        - $ref: "#/components/parameters/limit_param"
        - $ref: "#/components/parameters/cursor_param"
      responses:
        "200": { description: "A page.", content: { application/json: { schema: { $ref: "#/components/schemas/ImportList" } } } }
        default: { $ref: "#/components/responses/Failure" }
    post:
      operationId: importFile
      summary: Store a processor's report or a bank statement, and book each of its rows once
      description: >-
        A file is stored whole or not at all. Sending it again, or a file that overlaps it, books no row twice.
      parameters:
        - { name: name, in: query, description: "The file's name, for the audit trail.", schema: { type: string } }
        - { name: processor, in: query, description: "In place of the layout's.", schema: { type: string } }
        - { name: bank_account, in: query, description: "In place of the statement's own number.", schema: { type: string } }
        - $ref: "#/components/parameters/id_column_param"
        - $ref: "#/components/parameters/date_column_param"
        - $ref: "#/components/parameters/date_order_param"
        - $ref: "#/components/parameters/time_zone_param"
        - $ref: "#/components/parameters/encoding_param"
        - $ref: "#/components/parameters/layout_param"
        - { name: dry_run, in: query, description: "Show the entries and the differences, and store nothing.", schema: { type: boolean } }
        - { name: keep, in: query, description: "Keep a dry run and its file for a day, under preview_id.", schema: { type: boolean } }
      requestBody: { required: true, content: { application/octet-stream: { schema: { type: string, format: binary, description: "CSV, xlsx, camt.053, MT940 or BAI2, up to 1 GiB." } } } }
      responses:
        "200": { description: "A dry run.", content: { application/json: { schema: { $ref: "#/components/schemas/Import" } } } }
        "202": { description: "The file is stored. Its rows are booked once pending is 0.", content: { application/json: { schema: { $ref: "#/components/schemas/Import" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/imports/{id}:
    get:
      operationId: getImport
      summary: An imported file, and how far it is booked
      parameters:
        - $ref: "#/components/parameters/number_param"
      responses:
        "200": { description: "The import.", content: { application/json: { schema: { $ref: "#/components/schemas/Import" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/import-previews/{id}:
    get:
      operationId: getImportPreview
      summary: A dry run that was kept
      parameters:
        - $ref: "#/components/parameters/number_param"
      responses:
        "200": { description: "The dry run, as it was. It has an id once it is imported.", content: { application/json: { schema: { $ref: "#/components/schemas/Import" } } } }
        default: { $ref: "#/components/responses/Failure" }
    post:
      operationId: importKeptFile
      summary: Import a kept dry run's file, with the same options
      parameters:
        - $ref: "#/components/parameters/number_param"
      responses:
        "202": { description: "The import. A second call gives the same one.", content: { application/json: { schema: { $ref: "#/components/schemas/Import" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/differences:
    get:
      operationId: listDifferences
      summary: Where imported files and the books disagree, oldest first
      parameters:
        - { name: state, in: query, description: "open, the default, resolved or written_off.", schema: { type: string } }
        - { name: kind, in: query, description: "Only those with this cause.", schema: { type: string } }
        - { name: assignee, in: query, description: "Only those that were assigned to this name.", schema: { type: string } }
        - { name: source, in: query, description: "A processor or a bank account.", schema: { type: string } }
        - { name: import_id, in: query, description: "Only those of this file.", schema: { type: integer, format: int64 } }
        - $ref: "#/components/parameters/limit_param"
        - $ref: "#/components/parameters/cursor_param"
      responses:
        "200": { description: "A page.", content: { application/json: { schema: { $ref: "#/components/schemas/DifferenceList" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/differences/{id}:
    get:
      operationId: getDifference
      summary: A difference, and what operators did about it
      parameters:
        - $ref: "#/components/parameters/number_param"
      responses:
        "200": { description: "The difference.", content: { application/json: { schema: { $ref: "#/components/schemas/Difference" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/differences/{id}/assign:
    post:
      operationId: assignDifference
      summary: Say who looks into a difference
      parameters:
        - $ref: "#/components/parameters/number_param"
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/AssignRequest" } } } }
      responses:
        "200": { description: "The difference.", content: { application/json: { schema: { $ref: "#/components/schemas/Difference" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/differences/{id}/notes:
    post:
      operationId: noteDifference
      summary: Add a note to a difference
      parameters:
        - $ref: "#/components/parameters/number_param"
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/NoteRequest" } } } }
      responses:
        "200": { description: "The difference.", content: { application/json: { schema: { $ref: "#/components/schemas/Difference" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/differences/{id}/match:
    post:
      operationId: matchDifference
      summary: Match a row or a bank's line with a booked event
      parameters:
        - $ref: "#/components/parameters/number_param"
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/MatchRequest" } } } }
      responses:
        "200": { description: "The difference. It is resolved once its entries are booked, unless the amounts differ.", content: { application/json: { schema: { $ref: "#/components/schemas/Difference" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/differences/{id}/write-off:
    post:
      operationId: writeOffDifference
      summary: Close a difference, and book its amount to an account
      parameters:
        - $ref: "#/components/parameters/number_param"
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/WriteOffRequest" } } } }
      responses:
        "200": { description: "The difference.", content: { application/json: { schema: { $ref: "#/components/schemas/Difference" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/cash:
    get:
      operationId: getCash
      summary: Where the money is, by currency and processor
      responses:
        "200": { description: "Each amount adds up to the balances of its accounts.", content: { application/json: { schema: { $ref: "#/components/schemas/CashList" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/payments:
    get:
      operationId: listUnsettled
      summary: Payments that the processor has not settled, oldest first
      parameters:
        - { name: unsettled_for, in: query, description: "For at least this long, such as 72h or 3d. The default is all of them.", schema: { type: string } }
        - $ref: "#/components/parameters/limit_param"
        - $ref: "#/components/parameters/cursor_param"
      responses:
        "200": { description: "A page, with the totals of all pages.", content: { application/json: { schema: { $ref: "#/components/schemas/UnsettledList" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/payments/{id}:
    get:
      operationId: getPayment
      summary: A payment's totals and history
      parameters:
        - $ref: "#/components/parameters/id_param"
        - $ref: "#/components/parameters/limit_param"
        - $ref: "#/components/parameters/cursor_param"
      responses:
        "200": { description: The payment., content: { application/json: { schema: { $ref: "#/components/schemas/Payment" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/payouts/{id}:
    get:
      operationId: getPayout
      summary: A payout's totals and history
      parameters:
        - $ref: "#/components/parameters/id_param"
        - $ref: "#/components/parameters/limit_param"
        - $ref: "#/components/parameters/cursor_param"
      responses:
        "200": { description: The payout., content: { application/json: { schema: { $ref: "#/components/schemas/Payment" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/merchants/{id}:
    get:
      operationId: getMerchant
      summary: What one merchant is owed, and when more of it becomes available
      parameters:
        - $ref: "#/components/parameters/id_param"
      responses:
        "200": { description: The position., content: { application/json: { schema: { $ref: "#/components/schemas/Merchant" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/merchants/{id}/statement:
    get:
      operationId: getMerchantStatement
      summary: A merchant's sales, refunds, disputes and payouts in a period, with its opening and closing balance
      description: |
        It counts events by their day in the books, and lists them in the order of booking. The balance is
        all that the merchant is owed, so a release or a hold is not a line. Give the same period with every page.
      parameters:
        - $ref: "#/components/parameters/id_param"
        - $ref: "#/components/parameters/period_param"
        - $ref: "#/components/parameters/from_param"
        - $ref: "#/components/parameters/through_param"
        - { name: format, in: query, description: "json, the default, or csv, which is whole and in major units.", schema: { type: string } }
        - $ref: "#/components/parameters/currency_param"
        - $ref: "#/components/parameters/limit_param"
        - $ref: "#/components/parameters/cursor_param"
      responses:
        "200":
          description: A page. All pages show the books as they were at the first.
          content:
            application/json: { schema: { $ref: "#/components/schemas/MerchantStatement" } }
            text/csv: { schema: { type: string } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/merchants/{id}/payouts/{payout_id}:
    get:
      operationId: getPayoutLines
      summary: The lines that a payout covers
      description: Those are all that moved the merchant's available money since its payout before, releases and holds too.
      parameters:
        - $ref: "#/components/parameters/id_param"
        - { name: payout_id, in: path, required: true, schema: { type: string } }
        - $ref: "#/components/parameters/limit_param"
        - $ref: "#/components/parameters/cursor_param"
      responses:
        "200": { description: A page., content: { application/json: { schema: { $ref: "#/components/schemas/PayoutLines" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/payable:
    get:
      operationId: listPayable
      summary: The merchants that can be paid, and how much
      parameters:
        - { name: minimum, in: query, description: "The least amount, in minor units. It needs a currency.", schema: { type: integer, format: int64, minimum: 0 } }
        - $ref: "#/components/parameters/currency_param"
        - $ref: "#/components/parameters/limit_param"
        - $ref: "#/components/parameters/cursor_param"
      responses:
        "200": { description: A page., content: { application/json: { schema: { $ref: "#/components/schemas/PayableList" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/subjects/{kind}:
    get:
      operationId: findSubjects
      summary: Find payments or other subjects by merchant, reference or order, the newest first
      parameters:
        - { name: kind, in: path, required: true, schema: { type: string, example: payment } }
        - { name: by, in: query, required: true, description: "merchant_id, reference, or a name that the rulebook lists under find_by, such as order_id. Unless it lists reference, only the newest 1,000,000 references are searched.", schema: { type: string } }
        - { name: value, in: query, required: true, schema: { type: string } }
        - $ref: "#/components/parameters/limit_param"
        - $ref: "#/components/parameters/cursor_param"
      responses:
        "200": { description: A page., content: { application/json: { schema: { $ref: "#/components/schemas/FoundList" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/subjects/{kind}/{id}:
    get:
      operationId: getSubject
      summary: The totals and history of a subject of any kind that the rulebook declares
      parameters:
        - { name: kind, in: path, required: true, schema: { type: string, example: gift_card } }
        - $ref: "#/components/parameters/id_param"
        - $ref: "#/components/parameters/limit_param"
        - $ref: "#/components/parameters/cursor_param"
      responses:
        "200": { description: The subject., content: { application/json: { schema: { $ref: "#/components/schemas/Payment" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/rules:
    get:
      operationId: getRules
      summary: The rules in force, and their versions
      responses:
        "200": { description: The rules., content: { application/json: { schema: { $ref: "#/components/schemas/Rules" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/events:
    post:
      operationId: postEvent
      summary: Check an event, and publish it
      description: |
        The event is booked when the consumer reads it; GET /v1/events/{id} with wait tells the outcome. A journal needs
        the role operator, records who posted it, and gets 409 if it is dated in a closed month. 504 means that the broker did not answer in time and may or may
        not have the event: send it again under the same id. 503 with Retry-After comes at once while the circuit is open.
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/PostedEvent" } } } }
      responses:
        "202": { description: All in-sync replicas have it., content: { application/json: { schema: { $ref: "#/components/schemas/Accepted" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/webhooks/stripe:
    post:
      operationId: postStripeWebhook
      summary: Take a webhook from Stripe
      description: |
        It checks the header Stripe-Signature, and publishes the body as it is. 400 means a bad signature, and 404 that
        --stripe-webhook-secret is not set. It needs no token.
      security: []
      requestBody: { required: true, content: { application/json: { schema: { type: object, description: Stripe's event. } } } }
      responses:
        "200": { description: The broker has it., content: { text/plain: { schema: { type: string } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/webhooks/adyen:
    post:
      operationId: postAdyenWebhook
      summary: Take a webhook from Adyen
      description: |
        It checks the HMAC signature of each item, and publishes the body as it is. 401 means a bad signature, and 404
        that --adyen-webhook-secret is not set. It needs no token.
      security: []
      requestBody: { required: true, content: { application/json: { schema: { type: object, description: Adyen's standard webhook. } } } }
      responses:
        "200": { description: The broker has it., content: { text/plain: { schema: { type: string } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/events/{id}:
    get:
      operationId: getEvent
      summary: The outcome of an event
      parameters:
        - $ref: "#/components/parameters/id_param"
        - $ref: "#/components/parameters/source_param"
        - { name: wait, in: query, description: "How long to wait while the event is absent or waiting, up to 60s.", schema: { type: string, example: 5s } }
      responses:
        "200": { description: The outcome., content: { application/json: { schema: { $ref: "#/components/schemas/Event" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/events/{id}/sources:
    get:
      operationId: listEventSources
      summary: The CloudEvents sources under which an id has been read
      parameters:
        - $ref: "#/components/parameters/id_param"
      responses:
        "200": { description: The first 100., content: { application/json: { schema: { $ref: "#/components/schemas/EventKeyList" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/events/{id}/redact:
    post:
      operationId: redactEvent
      summary: Erase an event's metadata, and the stored bytes of its letters
      description: 'The metadata becomes {"redacted": true}. While a letter with this id is waiting or open, the reply is 409.'
      parameters:
        - $ref: "#/components/parameters/id_param"
        - $ref: "#/components/parameters/source_param"
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/NoteRequest" } } } }
      responses:
        "200": { description: The event., content: { application/json: { schema: { $ref: "#/components/schemas/Event" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/dlq:
    get:
      operationId: listLetters
      summary: Dead letters, in the order of their arrival
      description: A corrected or superseded letter shows what was booked. The filters match what its own message said.
      parameters:
        - $ref: "#/components/parameters/state_param"
        - $ref: "#/components/parameters/reason_param"
        - $ref: "#/components/parameters/payment_id_param"
        - $ref: "#/components/parameters/subject_param"
        - $ref: "#/components/parameters/merchant_id_param"
        - $ref: "#/components/parameters/since_param"
        - $ref: "#/components/parameters/until_param"
        - { name: reference, in: query, description: The reference that the event states., schema: { type: string } }
        - $ref: "#/components/parameters/limit_param"
        - $ref: "#/components/parameters/cursor_param"
      responses:
        "200": { description: A page., content: { application/json: { schema: { $ref: "#/components/schemas/LetterList" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/dlq/summary:
    get:
      operationId: summarizeLetters
      summary: Dead letters by reason, with the money that is stuck
      parameters:
        - $ref: "#/components/parameters/state_param"
        - $ref: "#/components/parameters/reason_param"
        - $ref: "#/components/parameters/payment_id_param"
        - $ref: "#/components/parameters/subject_param"
        - $ref: "#/components/parameters/merchant_id_param"
        - $ref: "#/components/parameters/since_param"
        - $ref: "#/components/parameters/until_param"
      responses:
        "200": { description: The summary., content: { application/json: { schema: { $ref: "#/components/schemas/Summary" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/dlq/{id}:
    get:
      operationId: getLetter
      summary: One dead letter, with its message and history
      description: A history of more than about 4 MiB comes in pages, each with the letter again.
      parameters:
        - $ref: "#/components/parameters/id_param"
        - $ref: "#/components/parameters/cursor_param"
      responses:
        "200": { description: The letter., content: { application/json: { schema: { $ref: "#/components/schemas/Letter" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/dlq/{id}/raw:
    get:
      operationId: getLetterBytes
      summary: The exact bytes of a dead letter's value
      parameters:
        - $ref: "#/components/parameters/id_param"
      responses:
        "200": { description: The bytes. A redacted letter gets 410., content: { application/octet-stream: { schema: { type: string, format: binary } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/dlq/{id}/replay:
    post:
      operationId: replayLetter
      summary: Try to book a dead letter
      description: |
        A letter that is already resolved gives its outcome and books nothing. A discarded one gets 409. If its reason is
        needs_approval, this approves it, and its author gets 403.
      parameters:
        - $ref: "#/components/parameters/id_param"
      requestBody: { content: { application/json: { schema: { $ref: "#/components/schemas/ReplayRequest" } } } }
      responses:
        "200": { description: "The result, whether or not it was booked.", content: { application/json: { schema: { $ref: "#/components/schemas/ReplayResult" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/dlq/{id}/discard:
    post:
      operationId: discardLetter
      summary: Close a dead letter permanently, without booking it
      description: A resolved letter gets 409. One that is discarded already keeps the note in its history.
      parameters:
        - $ref: "#/components/parameters/id_param"
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/DiscardRequest" } } } }
      responses:
        "200": { description: The letter., content: { application/json: { schema: { $ref: "#/components/schemas/Letter" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/dlq/{id}/redact:
    post:
      operationId: redactLetter
      summary: Erase the stored bytes of a closed letter
      description: If it is resolved, the metadata of its event and that event's other closed letters are erased too. A waiting or open letter gets 409.
      parameters:
        - $ref: "#/components/parameters/id_param"
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/NoteRequest" } } } }
      responses:
        "200": { description: The letter., content: { application/json: { schema: { $ref: "#/components/schemas/Letter" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/dlq/{id}/notes:
    post:
      operationId: noteLetter
      summary: Add a note to a dead letter's history
      parameters:
        - $ref: "#/components/parameters/id_param"
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/NoteRequest" } } } }
      responses:
        "200": { description: The letter., content: { application/json: { schema: { $ref: "#/components/schemas/Letter" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/replays:
    post:
      operationId: startReplay
      summary: Replay all open dead letters that match a filter now
      description: |
        The filter is in the body, and {} matches all. With preview_id in its place, the job has the letters of that dry run.
        A preview starts one job, and the same request again gives that job. Another request gets 409, and so does
        a preview that is out of date.
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/JobRequest" } } } }
      responses:
        "202": { description: The job., content: { application/json: { schema: { $ref: "#/components/schemas/Job" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/discards:
    post:
      operationId: startDiscard
      summary: Discard all open dead letters that match a filter now
      description: It works as POST /v1/replays does, and its job is under /v1/replays too. Unless it is a dry run, it needs a note.
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/JobRequest" } } } }
      responses:
        "202": { description: The job., content: { application/json: { schema: { $ref: "#/components/schemas/Job" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/replays/{id}:
    get:
      operationId: getReplay
      summary: A bulk replay's progress
      parameters:
        - $ref: "#/components/parameters/number_param"
      responses:
        "200": { description: The job., content: { application/json: { schema: { $ref: "#/components/schemas/Job" } } } }
        default: { $ref: "#/components/responses/Failure" }
    delete:
      operationId: cancelReplay
      summary: Cancel a bulk replay; what it has booked stays
      parameters:
        - $ref: "#/components/parameters/number_param"
        - { name: note, in: query, schema: { type: string } }
      responses:
        "200": { description: The job., content: { application/json: { schema: { $ref: "#/components/schemas/Job" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/replays/{id}/items:
    get:
      operationId: listReplayItems
      summary: The outcome of each letter in a bulk replay
      parameters:
        - $ref: "#/components/parameters/number_param"
        - $ref: "#/components/parameters/limit_param"
        - $ref: "#/components/parameters/cursor_param"
      responses:
        "200": { description: A page., content: { application/json: { schema: { $ref: "#/components/schemas/JobItemList" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/replays/{id}/followers:
    get:
      operationId: listReplayFollowers
      summary: The other letters that waited for those of a bulk replay, and whether each was booked with them
      parameters:
        - $ref: "#/components/parameters/number_param"
        - $ref: "#/components/parameters/limit_param"
        - $ref: "#/components/parameters/cursor_param"
      responses:
        "200": { description: A page., content: { application/json: { schema: { $ref: "#/components/schemas/JobItemList" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/replays/{id}/summary:
    get:
      operationId: summarizeReplay
      summary: The letters of a bulk replay or discard, by reason, with their money
      parameters:
        - $ref: "#/components/parameters/number_param"
      responses:
        "200": { description: The summary., content: { application/json: { schema: { $ref: "#/components/schemas/Summary" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/replays/{id}/changes:
    get:
      operationId: listReplayChanges
      summary: What a bulk replay has posted to each account, or would post if it is a dry run
      parameters:
        - $ref: "#/components/parameters/number_param"
        - $ref: "#/components/parameters/limit_param"
        - $ref: "#/components/parameters/cursor_param"
      responses:
        "200": { description: A page., content: { application/json: { schema: { $ref: "#/components/schemas/JobChangeList" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/gaps:
    get:
      operationId: listGaps
      summary: Offset ranges of the topic that Kafka lost
      parameters:
        - { name: acknowledged, in: query, description: "List the acknowledged gaps instead of the open ones.", schema: { type: boolean } }
        - $ref: "#/components/parameters/limit_param"
        - $ref: "#/components/parameters/cursor_param"
      responses:
        "200": { description: A page., content: { application/json: { schema: { $ref: "#/components/schemas/GapList" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/gaps/{id}/acknowledge:
    post:
      operationId: acknowledgeGap
      summary: Record that a gap has been handled
      parameters:
        - $ref: "#/components/parameters/number_param"
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/NoteRequest" } } } }
      responses:
        "200": { description: The gap., content: { application/json: { schema: { $ref: "#/components/schemas/Gap" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/audit:
    get:
      operationId: listAudit
      summary: What operators did, newest first
      parameters:
        - { name: actor, in: query, description: The name of a token., schema: { type: string } }
        - { name: action, in: query, schema: { type: string, example: discard } }
        - { name: since, in: query, schema: { $ref: "#/components/schemas/Moment" } }
        - { name: until, in: query, schema: { $ref: "#/components/schemas/Moment" } }
        - { name: grouped, in: query, description: "Show a bulk job as its start, without a step for each letter.", schema: { type: boolean } }
        - $ref: "#/components/parameters/limit_param"
        - $ref: "#/components/parameters/cursor_param"
      responses:
        "200": { description: A page., content: { application/json: { schema: { $ref: "#/components/schemas/StepList" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/status:
    get:
      operationId: getStatus
      summary: Whether the books are complete, for the whole group
      responses:
        "200": { description: The status., content: { application/json: { schema: { $ref: "#/components/schemas/Status" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /healthz:
    get:
      operationId: getHealth
      summary: The process is alive, even if Kafka or Postgres is unavailable
      security: []
      responses:
        "200": { description: Alive., content: { text/plain: { schema: { type: string } } } }
  /readyz:
    get:
      operationId: getReadiness
      summary: Postgres answers and has the right schema
      security: []
      responses:
        "200": { description: Ready., content: { text/plain: { schema: { type: string } } } }
        default: { $ref: "#/components/responses/Failure" }
  /metrics:
    get:
      operationId: getMetrics
      summary: Prometheus metrics
      description: They need no token, and include totals of money. With --metrics-addr they are served only at that address.
      security: []
      responses:
        "200": { description: The metrics., content: { text/plain: { schema: { type: string } } } }
        default: { $ref: "#/components/responses/Failure" }
  /openapi.yaml:
    get:
      operationId: getDocument
      summary: This document, with the event types of the rules in force
      security: []
      responses:
        "200": { description: The document., content: { application/yaml: { schema: { type: object } } } }

components:
  securitySchemes:
    token: { type: http, scheme: bearer, description: A secret from LEDGER_TOKENS. }

  parameters:
    id_param: { name: id, in: path, required: true, schema: { type: string } }
    number_param: { name: id, in: path, required: true, schema: { type: integer, format: int64 } }
    account_param: { name: account, in: path, required: true, schema: { type: string } }
    limit_param: { name: limit, in: query, x-go-type-skip-optional-pointer: false, schema: { type: integer, minimum: 1, maximum: 1000, default: 100 } }
    cursor_param: { name: cursor, in: query, description: The value of next from the previous page., schema: { type: string } }
    currency_param: { name: currency, in: query, schema: { type: string } }
    period_param: { name: period, in: query, description: "A month of the books, such as 2026-03, in place of from and through.", schema: { type: string } }
    from_param: { name: from, in: query, description: "The first day in the books' zone, such as 2026-03-01. The default is their beginning.", schema: { type: string } }
    through_param: { name: through, in: query, description: "The last day, all of it.", schema: { type: string } }
    month_param: { name: month, in: path, required: true, schema: { type: string, example: "2026-03" } }
    report_param: { name: report, in: path, required: true, description: "balance-sheet, income, roll-forward, ageing, sellers or general-ledger.", schema: { type: string } }
    depth_param: { name: depth, in: query, x-go-type-skip-optional-pointer: false, description: "How many segments of an account's name make a line, in the first three reports.", schema: { type: integer, minimum: 1, maximum: 20, default: 2 } }
    report_format_param: { name: format, in: query, description: "json, the default, csv or xlsx. For general-ledger also xero, quickbooks or netsuite.", schema: { type: string } }
    at_param: { name: at, in: query, description: Count only entries booked by this moment., schema: { $ref: "#/components/schemas/Moment" } }
    effective_at_param: { name: effective_at, in: query, description: "Count only events that occurred by this moment. With through_seq, the answer never changes.", schema: { $ref: "#/components/schemas/Moment" } }
    through_seq_param: { name: through_seq, in: query, x-go-type-skip-optional-pointer: false, description: Count only entries up to this one., schema: { type: integer, format: int64, minimum: 0 } }
    state_param: { name: state, in: query, description: The default is open., schema: { $ref: "#/components/schemas/State" } }
    reason_param: { name: reason, in: query, schema: { $ref: "#/components/schemas/Reason" } }
    payment_id_param: { name: payment_id, in: query, schema: { type: string } }
    subject_param: { name: subject, in: query, description: "A subject of any kind, as KIND:ID.", schema: { type: string, example: "gift_card:G1" } }
    merchant_id_param: { name: merchant_id, in: query, schema: { type: string } }
    since_param: { name: since, in: query, description: Received at or after this moment., schema: { $ref: "#/components/schemas/Moment" } }
    id_column_param: { name: id_column, in: query, description: The column that holds our payment id., schema: { type: string } }
    date_column_param: { name: date_column, in: query, description: The column that dates a row., schema: { type: string } }
    date_order_param: { name: date_order, in: query, description: "dmy or mdy, for dates such as 01/02/2026.", schema: { type: string } }
    time_zone_param: { name: time_zone, in: query, description: The zone of times that name none., schema: { type: string, example: Europe/Paris } }
    encoding_param: { name: encoding, in: query, description: The file's if it is not UTF-8., schema: { type: string, example: windows-1252 } }
    layout_param: { name: layout, in: query, description: "The text of a layout file, of up to 8 KiB.", schema: { type: string } }
    source_param: { name: source, in: query, description: "The CloudEvents source, if the event had one.", schema: { type: string } }
    until_param: { name: until, in: query, description: Received before this moment., schema: { $ref: "#/components/schemas/Moment" } }

  responses:
    ReportFile:
      description: The report. In a file, amounts are in major units.
      content:
        application/json: { schema: { $ref: "#/components/schemas/Report" } }
        text/csv: { schema: { type: string } }
        application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: { schema: { type: string, format: binary } }
    Failure:
      description: What went wrong. 503 means that the same request may succeed later, and 500 a bug in the ledger.
      content: { application/problem+json: { schema: { $ref: "#/components/schemas/Problem" } } }

  schemas:
    Problem:
      type: object
      required: [title, status, detail]
      properties:
        title: { type: string }
        status: { type: integer }
        detail: { type: string }

    Moment:
      description: "RFC 3339, a date (its first instant, in UTC), or a duration such as 48h or 7d, meaning that long ago."
      type: string
    Next:
      description: The cursor of the following page, or null on the last.
      type: string
      nullable: true
      x-go-type-skip-optional-pointer: false
    Total:
      type: integer
      x-go-type: "*big.Int"
      x-go-type-import: { path: math/big }
    RawJSON:
      x-go-type: jsontext.Value
      x-go-type-import: { path: github.com/go-json-experiment/json/jsontext }
    Outcome:
      type: string
      enum: [applied, duplicate, rejected, ignored, waiting, dead, discarded]
      x-go-type: ledger.Outcome
      x-go-type-import: { path: ledger/internal/ledger }
    Reason:
      type: string
      enum: [malformed, too_large, invalid, unknown_type, conflict, mismatch, changed, out_of_order, exceeds, insufficient_funds, storage, rule_failed, needs_approval]
      x-go-type: ledger.Reason
      x-go-type-import: { path: ledger/internal/ledger }
    State:
      type: string
      enum: [waiting, open, resolved, discarded]
      x-go-type: dlq.State
      x-go-type-import: { path: ledger/internal/dlq }

    Balance:
      type: object
      required: [account, currency, debits, credits, balance]
      properties:
        account: { type: string }
        currency: { type: string }
        debits: { $ref: "#/components/schemas/Total" }
        credits: { $ref: "#/components/schemas/Total" }
        balance: { $ref: "#/components/schemas/Total" }
        opening: { $ref: "#/components/schemas/Total", description: "The balance before the period, if that has a first day." }
      description: balance is positive on the account's normal side. With a period, debits and credits are all through its end.
    Bounds:
      description: The days that the request named.
      type: object
      x-go-type-skip-optional-pointer: false
      required: [name, time_zone, closed]
      properties:
        name: { type: string, example: "2026-03" }
        from: { type: string }
        through: { type: string }
        time_zone: { type: string }
        closed: { type: boolean }
    BalanceList:
      type: object
      required: [seq, items, next]
      properties:
        seq: { type: integer, format: int64, description: The last journal entry that is counted. }
        period: { $ref: "#/components/schemas/Bounds" }
        items: { type: array, items: { $ref: "#/components/schemas/Balance" } }
        next: { $ref: "#/components/schemas/Next" }
    Account:
      type: object
      required: [account, seq, balances, open_events]
      properties:
        account: { type: string }
        seq: { type: integer, format: int64 }
        period: { $ref: "#/components/schemas/Bounds" }
        balances: { type: array, items: { $ref: "#/components/schemas/Balance" } }
        open_events: { type: integer, format: int64, description: Waiting and dead events that are known to touch it. }
    StatementLine:
      type: object
      required: [seq, booked_at, occurred_at, event_id, type, currency, debit, credit, balance]
      properties:
        seq: { type: integer, format: int64 }
        booked_at: { type: string, format: date-time }
        occurred_at: { type: string, format: date-time }
        event_id: { type: string }
        source: { type: string }
        type: { type: string }
        payment_id: { type: string }
        payout_id: { type: string }
        subject: { $ref: "#/components/schemas/Subject" }
        reverses: { type: integer, format: int64 }
        date: { type: string, description: "In a period, or in a manual entry: the day on which it counts." }
        late: { type: boolean, description: "With date: its own month was closed when it was booked." }
        currency: { type: string }
        debit: { type: integer, format: int64 }
        credit: { type: integer, format: int64 }
        balance: { $ref: "#/components/schemas/Total" }
    Statement:
      type: object
      required: [account, seq, items, next]
      properties:
        account: { type: string }
        seq: { type: integer, format: int64 }
        period: { $ref: "#/components/schemas/Bounds" }
        balances: { type: array, description: "With a period, those at its two ends.", items: { $ref: "#/components/schemas/PeriodBalance" } }
        items: { type: array, items: { $ref: "#/components/schemas/StatementLine" } }
        next: { $ref: "#/components/schemas/Next" }
    TrialTotal:
      type: object
      required: [currency, debits, credits]
      properties:
        currency: { type: string }
        debits: { $ref: "#/components/schemas/Total" }
        credits: { $ref: "#/components/schemas/Total" }
    TrialBalance:
      type: object
      required: [seq, balanced, items, next]
      properties:
        seq: { type: integer, format: int64 }
        period: { $ref: "#/components/schemas/Bounds" }
        balanced: { type: boolean }
        items: { type: array, items: { $ref: "#/components/schemas/TrialTotal" } }
        next: { $ref: "#/components/schemas/Next" }

    Line:
      type: object
      required: [account, currency, debit, credit]
      properties:
        account: { type: string }
        currency: { type: string }
        debit: { type: integer, format: int64 }
        credit: { type: integer, format: int64 }
    Entry:
      description: One balanced movement in one currency. An event that moves several currencies has an entry for each.
      type: object
      required: [seq, booked_at, occurred_at, event_id, type, lines]
      properties:
        seq: { type: integer, format: int64 }
        booked_at: { type: string, format: date-time }
        occurred_at: { type: string, format: date-time }
        event_id: { type: string }
        source: { type: string }
        type: { type: string }
        payment_id: { type: string }
        payout_id: { type: string }
        subject: { $ref: "#/components/schemas/Subject" }
        reverses: { type: integer, format: int64, description: The entry that this one undoes in a repair. }
        own_date: { type: string, description: "If it is late: the day on which it occurred, in the books' zone." }
        date: { type: string, description: "In a period, or in a manual entry: the day on which it counts." }
        late: { type: boolean, description: "With date: its own month was closed when it was booked." }
        lines: { type: array, items: { $ref: "#/components/schemas/Line" } }
    Journal:
      type: object
      required: [items, next, resume]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Entry" } }
        next: { $ref: "#/components/schemas/Next" }
        resume: { type: string, description: "The cursor after this page, also on the last: keep it to follow the journal." }

    EntryList:
      type: object
      required: [items, next]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Entry" } }
        next: { $ref: "#/components/schemas/Next" }

    Check:
      type: object
      x-go-type: periods.Check
      x-go-type-import: { path: ledger/internal/finance/periods }
      required: [name, clear, count]
      properties:
        name: { type: string, description: "lag, waiting, dead_letters, approvals, gaps, timers, imports, differences or suspense." }
        clear: { type: boolean }
        count: { type: integer, format: int64 }
        detail: { type: string }
    Period:
      type: object
      required: [period, from, through, time_zone, ends_at, seq, closed]
      properties:
        period: { type: string, example: "2026-03" }
        from: { type: string }
        through: { type: string }
        time_zone: { type: string }
        ends_at: { type: string, format: date-time, description: The first instant of the next month. }
        seq: { type: integer, format: int64, description: The last entry that can count in it. }
        closed: { type: boolean }
        closed_at: { type: string, format: date-time }
        closed_by: { type: string }
        hash: { type: string, description: "The chain's hash at seq, once it is closed." }
        note: { type: string }
        forced: { type: array, description: The checks that were not clear at the close., items: { type: string } }
        closed_with: { type: string, description: "The later month whose close, the first, has closed this one too." }
        first: { type: boolean, description: "Its close is the first, or would be, and so holds for all earlier months too." }
        can_reopen: { type: boolean }
        cannot_close: { type: string, description: "Why an open month cannot be closed now, even by force." }
        checklist: { type: array, description: Absent from lists., items: { $ref: "#/components/schemas/Check" } }
        history: { type: array, description: Absent from lists., items: { $ref: "#/components/schemas/Step" } }
    PeriodList:
      type: object
      required: [time_zone, require_approval, items]
      properties:
        time_zone: { type: string }
        require_approval: { type: boolean }
        items: { type: array, items: { $ref: "#/components/schemas/Period" } }
    CloseRequest:
      type: object
      additionalProperties: false
      properties:
        force: { type: boolean, description: "Close although the checklist is not clear. It needs a note." }
        note: { type: string, maxLength: 2000 }
    Report:
      type: object
      x-go-type: financials.Report
      x-go-type-import: { path: ledger/internal/finance/financials }
      required: [report, period, through, time_zone, seq, closed, items, totals]
      properties:
        report: { type: string }
        period: { type: string }
        from: { type: string }
        through: { type: string }
        time_zone: { type: string }
        seq: { type: integer, format: int64 }
        closed: { type: boolean }
        aged_to: { type: string, description: "In the ageing of a period that has not ended: today." }
        items: { type: array, items: { $ref: "#/components/schemas/ReportLine" } }
        totals: { type: array, items: { $ref: "#/components/schemas/ReportTotal" } }
        converted:
          type: object
          required: [currency, items, totals, rates]
          properties:
            currency: { type: string }
            items: { type: array, items: { $ref: "#/components/schemas/ReportLine" } }
            totals: { type: array, items: { $ref: "#/components/schemas/ReportTotal" } }
            conversion_gain: { $ref: "#/components/schemas/Total", description: A loss is negative. }
            rates:
              type: array
              items: { type: object, required: [currency, rate], properties: { currency: { type: string }, date: { type: string }, rate: { type: string } } }
    ReportLine:
      description: >-
        In balance-sheet, ageing and sellers, all amounts are at the period's end. In the others, debits and credits are
        the period's own, and so is balance, except that a roll-forward has the closing one. opening and parts add up to balance.
      type: object
      x-go-type: financials.Line
      x-go-type-import: { path: ledger/internal/finance/financials }
      required: [account, currency, debits, credits, balance]
      properties:
        account: { type: string }
        code: { type: string, description: In the general ledger. }
        currency: { type: string }
        debits: { $ref: "#/components/schemas/Total" }
        credits: { $ref: "#/components/schemas/Total" }
        opening: { $ref: "#/components/schemas/Total" }
        balance: { $ref: "#/components/schemas/Total" }
        parts:
          type: array
          description: "By type of event in roll-forward, by age in ageing, and owed or overdrawn in sellers."
          items:
            type: object
            required: [name, amount]
            properties:
              name: { type: string }
              late: { type: boolean }
              count: { type: integer, format: int64, description: Of payments or sellers. }
              amount: { $ref: "#/components/schemas/Total" }
    ReportTotal:
      type: object
      x-go-type: financials.Total
      x-go-type-import: { path: ledger/internal/finance/financials }
      required: [name, currency, amount]
      properties:
        name: { type: string, description: "A root such as assets, or liabilities and equity, or net income." }
        currency: { type: string }
        amount: { $ref: "#/components/schemas/Total" }

    UnsettledPayment:
      type: object
      required: [payment_id, currency, unsettled, unsettled_since]
      properties:
        payment_id: { type: string }
        merchant_id: { type: string }
        processor: { type: string }
        currency: { type: string }
        unsettled: { type: integer, format: int64, description: Negative where the processor has yet to take money back. }
        unsettled_since: { type: string, format: date-time, description: "When unsettled last left zero or changed its sign, by the times of its events." }
    UnsettledTotal:
      type: object
      required: [age_days, currency, count, unsettled]
      properties:
        age_days: { type: integer, description: "The minimum age in this group: 0, 1, 3, 7 or 30." }
        processor: { type: string }
        currency: { type: string }
        count: { type: integer, format: int64 }
        unsettled: { $ref: "#/components/schemas/Total" }
    UnsettledList:
      type: object
      required: [totals, items, next]
      properties:
        totals: { type: array, items: { $ref: "#/components/schemas/UnsettledTotal" } }
        items: { type: array, items: { $ref: "#/components/schemas/UnsettledPayment" } }
        next: { $ref: "#/components/schemas/Next" }

    Finding:
      description: How a row compares with the ledger. All but matched and no_payment are differences.
      type: string
      enum: [matched, missing_from_ledger, differs, repeated, no_payment, missing_from_report]
    ReconciledRow:
      description: A row of the report, or for missing_from_report an event of the ledger. Money that comes in is positive.
      type: object
      required: [result, type, currency, amount]
      properties:
        result: { $ref: "#/components/schemas/Finding" }
        row: { type: integer, format: int64, description: The line of the file on which it begins. }
        payment_id: { type: string }
        type: { type: string, description: "Our type of event, or for no_payment the report's own word." }
        reference: { type: string }
        date: { type: string, format: date-time }
        currency: { type: string }
        amount: { type: integer, format: int64 }
        net_currency: { type: string }
        net: { type: integer, format: int64, description: "What the processor paid, after its fee." }
        event_id: { type: string, description: The booked event that it was paired with. }
        booked_currency: { type: string }
        booked_amount: { type: integer, format: int64 }
        letter_id: { type: string, description: A waiting event or dead letter that may be the missing one. }
        note: { type: string, description: An explanation for the operator. }
        settlement: { $ref: "#/components/schemas/RawJSON" }
    ReconciledTotal:
      description: Over all results but missing_from_report, these add up to the file's totals.
      type: object
      required: [result, currency, count, amount, net]
      properties:
        result: { $ref: "#/components/schemas/Finding" }
        currency: { type: string }
        count: { type: integer, format: int64 }
        amount: { $ref: "#/components/schemas/Total" }
        net: { $ref: "#/components/schemas/Total" }
    Reconciliation:
      type: object
      required: [report, id_column, seq, rows, differences, totals, items]
      properties:
        report: { type: string, description: The kind of report that the header showed. }
        id_column: { type: string, description: The column that was read as our payment id. }
        seq: { type: integer, format: int64, description: The journal's last entry when it was compared. }
        rows: { type: integer, format: int64 }
        differences: { type: integer, format: int64 }
        totals: { type: array, items: { $ref: "#/components/schemas/ReconciledTotal" } }
        items: { type: array, description: "Differences first, then in the file's order.", items: { $ref: "#/components/schemas/ReconciledRow" } }

    Import:
      type: object
      required: [name, digest, format, source, actor, imported_at, rows, new_rows, totals, pending, differences]
      properties:
        id: { type: integer, format: int64, description: Absent from a dry run. }
        preview_id: { type: integer, format: int64, description: Set for a dry run that was kept. }
        name: { type: string }
        digest: { type: string, description: The file's SHA-256. }
        format: { type: string }
        source: { type: string, description: "The processor, or the bank accounts." }
        notice: { type: string, description: What had to be assumed about the file. }
        actor: { type: string }
        imported_at: { type: string, format: date-time }
        rows: { type: integer, format: int64 }
        new_rows: { type: integer, format: int64, description: Those that no earlier file had. }
        totals: { type: array, items: { $ref: "#/components/schemas/ImportTotal" } }
        pending: { type: integer, format: int64, description: Its rows and events that are still to be compared or booked. }
        differences: { type: integer, format: int64, description: Those that are open. }
        dry_run: { $ref: "#/components/schemas/ImportPreview" }
    ImportTotal:
      type: object
      required: [kind, currency, rows, new_rows, gross, net]
      properties:
        kind: { type: string, description: "A type of the layout, or line for a bank's, or repeat." }
        currency: { type: string }
        rows: { type: integer, format: int64 }
        new_rows: { type: integer, format: int64 }
        gross: { $ref: "#/components/schemas/Total" }
        net: { $ref: "#/components/schemas/Total" }
    ImportPreview:
      type: object
      x-go-type-skip-optional-pointer: false
      required: [event_count, events, changes, differences]
      properties:
        event_count: { type: integer, format: int64 }
        events: { type: array, description: "The first 200.", items: { $ref: "#/components/schemas/PlannedEvent" } }
        changes: { type: array, description: "Of all the events.", items: { $ref: "#/components/schemas/JobChange" } }
        differences: { type: array, description: "The first 200. Their id is 0.", items: { $ref: "#/components/schemas/Difference" } }
    PlannedEvent:
      type: object
      required: [row, type, occurred_at, lines]
      properties:
        row: { type: integer, format: int64 }
        type: { type: string }
        payment_id: { type: string }
        occurred_at: { type: string, format: date-time }
        lines: { type: array, items: { $ref: "#/components/schemas/Line" } }
    ImportList:
      type: object
      required: [items, next]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Import" } }
        next: { $ref: "#/components/schemas/Next" }
    Difference:
      type: object
      required: [id, state, kind, reason, currency, amount, source, type, date, day, opened_at, import_id, file, digest, imported_by]
      properties:
        id: { type: integer, format: int64 }
        state: { type: string, description: "open, resolved or written_off." }
        kind: { type: string, description: "Its cause, such as missing_event. docs/imports.md lists them." }
        reason: { type: string }
        currency: { type: string }
        amount: { type: integer, format: int64, description: What the file has more than the books explain. Money that came in is positive. }
        account: { type: string, description: The one that a write-off corrects. }
        source: { type: string, description: The processor or the bank account. }
        type: { type: string, description: "The report's word for the row, or batch, line or statement, or the type of a payout's event." }
        date: { type: string, format: date-time }
        day: { type: string, description: "Its date in the books' zone." }
        row: { type: integer, format: int64 }
        reference: { type: string }
        description: { type: string }
        payment_id: { type: string }
        payout_id: { type: string }
        event_id: { type: string, description: The event that it was compared with. }
        assignee: { type: string }
        opened_at: { type: string, format: date-time }
        closed_at: { type: string, format: date-time }
        pending: { type: boolean, description: "It is being compared again, or its entries are being booked." }
        import_id: { type: integer, format: int64 }
        file: { type: string }
        digest: { type: string }
        imported_by: { type: string }
        history: { type: array, description: "Absent from lists.", items: { $ref: "#/components/schemas/Step" } }
    DifferenceTotal:
      type: object
      required: [currency, count, amount, oldest]
      properties:
        currency: { type: string }
        count: { type: integer, format: int64 }
        amount: { $ref: "#/components/schemas/Total", description: The sum of their amounts without signs. }
        oldest: { type: string, format: date-time }
    DifferenceList:
      type: object
      required: [items, next, totals]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Difference" } }
        totals: { type: array, description: "Of all that are open, whatever the filters.", items: { $ref: "#/components/schemas/DifferenceTotal" } }
        next: { $ref: "#/components/schemas/Next" }
    AssignRequest:
      type: object
      additionalProperties: false
      required: [assignee]
      properties:
        assignee: { type: string, maxLength: 100, description: Any name. Empty for nobody. }
        note: { type: string, maxLength: 2000 }
    MatchRequest:
      type: object
      additionalProperties: false
      required: [event_id]
      properties:
        event_id: { type: string }
        source: { type: string, description: Needed only if several events have the id. }
        note: { type: string, maxLength: 2000 }
    WriteOffRequest:
      type: object
      additionalProperties: false
      required: [note]
      properties:
        account: { type: string, description: Needed unless the amount is 0. }
        amount: { type: integer, format: int64, x-go-type-skip-optional-pointer: false, description: "If given, the write-off is refused unless the difference still has this amount." }
        note: { type: string, maxLength: 2000 }
    CashPosition:
      type: object
      required: [currency, receivable, at_processor, in_reserve, in_transit, in_bank, unexplained]
      properties:
        processor: { type: string, description: Absent for the money of no processor. }
        currency: { type: string }
        receivable: { $ref: "#/components/schemas/Total" }
        at_processor: { $ref: "#/components/schemas/Total" }
        in_reserve: { $ref: "#/components/schemas/Total" }
        in_transit: { $ref: "#/components/schemas/Total" }
        in_bank: { $ref: "#/components/schemas/Total" }
        unexplained: { $ref: "#/components/schemas/Total", description: The part of the others that is in suspense. Money that came in is positive. }
    CashList:
      type: object
      required: [seq, items]
      properties:
        seq: { type: integer, format: int64 }
        items: { type: array, items: { $ref: "#/components/schemas/CashPosition" } }

    PostedEvent: { type: object, description: "One event, as on the topic. A running service's /openapi.yaml has each type of its rules here." }
    Accepted:
      type: object
      required: [id]
      properties:
        id: { type: string }
        source: { type: string }
        topic: { type: string }
        partition: { type: integer, format: int32, x-go-type-skip-optional-pointer: false, description: Absent over RabbitMQ. }
        offset: { type: integer, format: int64, x-go-type-skip-optional-pointer: false, description: Absent over RabbitMQ. }
    Event:
      description: An event with its outcome. One that is booked shows its content after defaults; any other, as much as could be read.
      type: object
      required: [id, outcome]
      properties:
        id: { type: string }
        source: { type: string }
        outcome: { $ref: "#/components/schemas/Outcome" }
        reason: { $ref: "#/components/schemas/Reason" }
        error: { type: string }
        letter_id: { type: string }
        type: { type: string }
        payment_id: { type: string }
        payout_id: { type: string }
        subject: { $ref: "#/components/schemas/Subject" }
        merchant_id: { type: string }
        processor: { type: string }
        reference: { type: string }
        from: { type: string }
        to: { type: string }
        if_short: { type: string }
        currency: { type: string }
        amount: { type: integer, format: int64 }
        fee: { type: integer, format: int64 }
        unbooked_fee: { type: integer, format: int64, description: "A fee that was sent and is in no line or total, as on an event that moves no money." }
        unsettled: { type: integer, format: int64 }
        fields: { $ref: "#/components/schemas/Fields" }
        lines: { type: array, items: { $ref: "#/components/schemas/Line" } }
        metadata: { $ref: "#/components/schemas/RawJSON" }
        occurred_at: { type: string, format: date-time }
        received_at: { type: string, format: date-time, description: Of one that is not booked. }
        decided_at: { type: string, format: date-time }
        rules_version: { type: integer, format: int32, description: The version of the rules that decided it. }
        posted_by: { type: string, description: "The name of the token that posted it through this API, for a type that needs an operator." }
        approved_by: { type: string }
        memo: { type: string, description: Of a manual entry. }
        reversed_by: { $ref: "#/components/schemas/EventKey", description: The event that has taken this one back. }
        decided_again_as:
          $ref: "#/components/schemas/EventKey"
          description: >-
            Set by GET /v1/events/{id} if a later event showed that this outcome was wrong, such as a duplicate that was a new
            movement. The second outcome is under this key.
        entries: { type: array, items: { $ref: "#/components/schemas/Entry" } }
        dead_letters: { type: array, description: The first 100 letters with its key., items: { $ref: "#/components/schemas/Letter" } }
    EventKey:
      type: object
      required: [id]
      properties:
        id: { type: string }
        source: { type: string }
    EventKeyList:
      type: object
      required: [items]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/EventKey" } }
    Subject:
      description: Set in place of payment_id and payout_id for any other kind of subject, such as a processor or one of your own rulebook.
      type: object
      required: [kind, id]
      properties:
        kind: { type: string, example: gift_card }
        id: { type: string }
    Fields:
      description: The other fields that the rulebook declares, by name. Money is in minor units. Empty and zero values are left out.
      type: object
      x-go-type: ledger.Values
      x-go-type-import: { path: ledger/internal/ledger }
    Rules:
      description: The rules in force. `ledger rules show` prints them whole.
      type: object
      required: [version, name, assets, types, subjects, versions]
      properties:
        version: { type: integer, format: int32 }
        name: { type: string }
        assets: { type: object, description: The decimal places of each unit that is not an ISO 4217 currency., additionalProperties: { type: integer } }
        types: { type: array, items: { type: string } }
        subjects: { type: array, items: { type: string } }
        versions: { type: array, description: "Every version, oldest first.", items: { $ref: "#/components/schemas/RulesVersion" } }
    RulesVersion:
      type: object
      required: [version, name, applied_at, after_seq, actor, digest]
      properties:
        version: { type: integer, format: int32 }
        name: { type: string, description: "A shipped name, or that of the file." }
        applied_at: { type: string, format: date-time }
        after_seq: { type: integer, format: int64, description: The journal's last entry before this version. }
        actor: { type: string }
        digest: { type: string, description: "Equal for rulebooks that differ only in comments, layout and examples." }
    Payment:
      description: A payment, a payout or another subject.
      type: object
      required: [authorized, captured, refunded, refund_failed, disputed, dispute_won, paid, taken_back, fees, unsettled, history, next]
      properties:
        payment_id: { type: string }
        payout_id: { type: string }
        subject: { $ref: "#/components/schemas/Subject" }
        merchant_id: { type: string }
        currency: { type: string }
        processor: { type: string }
        authorized: { type: integer, format: int64, description: "The highest authorization, with its increases." }
        captured: { type: integer, format: int64 }
        refunded: { type: integer, format: int64 }
        refund_failed: { type: integer, format: int64 }
        disputed: { type: integer, format: int64 }
        dispute_won: { type: integer, format: int64 }
        paid: { type: integer, format: int64, description: Paid by the processor. }
        taken_back: { type: integer, format: int64, description: Taken back by the processor. }
        sent: { type: integer, format: int64, description: The amount of a payout that was sent. }
        returned: { type: integer, format: int64, description: The amount of a payout that was returned. }
        fees: { type: integer, format: int64, description: "Fees charged minus fees returned." }
        unsettled: { type: integer, format: int64, description: Its share of receivable. }
        totals: { type: object, description: "Every total of money that is not zero, by its name in the rulebook.", additionalProperties: { type: integer, format: int64 } }
        counts: { type: object, description: The same for the totals that the rulebook declares as counts., additionalProperties: { type: integer, format: int64 } }
        fields: { $ref: "#/components/schemas/Fields" }
        parts: { type: array, description: "The sellers of a split order, or the parts of another subject.", items: { $ref: "#/components/schemas/Part" } }
        timers: { type: array, description: "The events that are due later, the earliest first.", items: { $ref: "#/components/schemas/Timer" } }
        pending: { type: array, description: "On the first page: the first 20 waiting and dead events, which history has at its end.", items: { $ref: "#/components/schemas/Event" } }
        history: { type: array, description: "Events in the order of booking, then the waiting, dead and discarded ones.", items: { $ref: "#/components/schemas/Event" } }
        next: { $ref: "#/components/schemas/Next" }
    Part:
      type: object
      required: [id, totals]
      properties:
        id: { type: string }
        totals: { type: object, description: Those that are kept by part and are not zero., additionalProperties: { type: integer, format: int64 } }
    Timer:
      type: object
      required: [type, due]
      properties:
        type: { type: string }
        due: { type: string, format: date-time }
    Found:
      type: object
      required: [id, totals]
      properties:
        id: { type: string }
        merchant_id: { type: string }
        currency: { type: string }
        processor: { type: string }
        totals: { type: object, description: Every total of money that is not zero., additionalProperties: { type: integer, format: int64 } }
    FoundList:
      type: object
      required: [complete, items, next]
      properties:
        complete: { type: boolean, description: False while events from before the rulebook named this are still being indexed. }
        items: { type: array, items: { $ref: "#/components/schemas/Found" } }
        next: { $ref: "#/components/schemas/Next" }

    Merchant:
      type: object
      required: [merchant_id, positions, open_events]
      properties:
        merchant_id: { type: string }
        positions: { type: array, description: One for each currency., items: { $ref: "#/components/schemas/Position" } }
        open_events: { type: integer, format: int64, description: "Waiting and dead events that are known to concern it, and are not counted." }
    Position:
      type: object
      required: [currency, available, pending, reserved, held, paying_out, total, due]
      properties:
        currency: { type: string }
        available: { $ref: "#/components/schemas/Total" }
        pending: { $ref: "#/components/schemas/Total" }
        reserved: { $ref: "#/components/schemas/Total" }
        held: { $ref: "#/components/schemas/Total" }
        paying_out: { $ref: "#/components/schemas/Total" }
        total: { $ref: "#/components/schemas/Total" }
        due: { type: array, description: "The first 400 days of each account. Money that waits for a settlement, and a hold without an end, have no day.", items: { $ref: "#/components/schemas/Due" } }
      description: total also counts any other liability that the rulebook has for each merchant.
    Due:
      description: Money that becomes available during a day of UTC, unless something takes it first.
      type: object
      required: [date, from, amount]
      properties:
        date: { type: string, example: "2026-03-08" }
        from: { type: string, description: "pending, reserved, held, or the role of another account." }
        amount: { $ref: "#/components/schemas/Total" }
    MerchantLine:
      description: gross less fee is net. gross and net are positive in the merchant's favour, and are its own share of a split order.
      type: object
      required: [occurred_at, type, event_id, currency, gross, fee, net, available]
      properties:
        occurred_at: { type: string, format: date-time }
        type: { type: string }
        reversal: { type: boolean, description: It takes an earlier line back. }
        late: { type: boolean, description: Its own month was closed when it was booked. }
        event_id: { type: string }
        payment_id: { type: string }
        payout_id: { type: string }
        subject: { $ref: "#/components/schemas/Subject" }
        order_id: { type: string, description: From the metadata of the payment's events. }
        currency: { type: string }
        gross: { type: integer, format: int64 }
        fee: { type: integer, format: int64 }
        net: { type: integer, format: int64, description: The change in all that the merchant is owed. }
        available: { type: integer, format: int64, description: The change in what is available. }
    PeriodBalance:
      type: object
      required: [currency, opening, closing]
      properties:
        currency: { type: string }
        opening: { $ref: "#/components/schemas/Total" }
        closing: { $ref: "#/components/schemas/Total" }
    MerchantStatement:
      type: object
      required: [merchant_id, balances, open_events, items, next]
      properties:
        merchant_id: { type: string }
        from: { type: string }
        through: { type: string }
        time_zone: { type: string }
        balances: { type: array, items: { $ref: "#/components/schemas/PeriodBalance" } }
        open_events: { type: integer, format: int64 }
        items: { type: array, items: { $ref: "#/components/schemas/MerchantLine" } }
        next: { $ref: "#/components/schemas/Next" }
    PayoutLines:
      description: brought_forward, plus each line's available, less amount, is carried_forward.
      type: object
      required: [merchant_id, payout_id, currency, amount, taken_later, brought_forward, carried_forward, items, next]
      properties:
        merchant_id: { type: string }
        payout_id: { type: string }
        currency: { type: string }
        amount: { type: integer, format: int64, description: "What it took from the available money, with its fee." }
        taken_later: { type: integer, format: int64, description: "What it took after that, by being sent for another amount. It is negative if it was canceled or returned." }
        brought_forward: { $ref: "#/components/schemas/Total" }
        carried_forward: { $ref: "#/components/schemas/Total" }
        items: { type: array, items: { $ref: "#/components/schemas/MerchantLine" } }
        next: { $ref: "#/components/schemas/Next" }
    Payable:
      type: object
      required: [merchant_id, currency, amount, payout_id, open_events]
      properties:
        merchant_id: { type: string }
        currency: { type: string }
        amount: { $ref: "#/components/schemas/Total" }
        payout_id: { type: string, description: An id for its request. It stays the same until the balance moves. }
        open_events: { type: integer, format: int64, description: Waiting and dead events that may change the amount. }
    PayableList:
      type: object
      required: [items, next]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Payable" } }
        next: { $ref: "#/components/schemas/Next" }

    Bytes:
      description: Exact bytes, as text where they are printable UTF-8 and otherwise as hex.
      type: object
      properties:
        text: { type: string }
        hex: { type: string }
    Header:
      type: object
      required: [name, value]
      properties:
        name: { type: string }
        value: { $ref: "#/components/schemas/Bytes" }
    Step:
      type: object
      required: [at, action, target]
      properties:
        at: { type: string, format: date-time }
        action: { type: string, description: "read, retry, follow, overtake or supersede by the service; replay, discard, redact, note, acknowledge, start_replay, start_discard, cancel_replay, rewind, apply_rules, import, assign, match, write_off, post, approve, close, reopen or configure by an operator." }
        target: { type: string, description: "A letter's id, or gaps/ID, replays/ID, groups/NAME, rules/VERSION, imports/ID, differences/ID, events/ID, periods/MONTH or settings/NAME." }
        event_id: { type: string, description: Of the letter that is the target. }
        job_id: { type: integer, format: int64, description: The bulk job that took the step. }
        actor: { type: string }
        note: { type: string }
        outcome: { $ref: "#/components/schemas/Outcome" }
        reason: { $ref: "#/components/schemas/Reason" }
        error: { type: string }
        correction: { $ref: "#/components/schemas/Bytes" }
    StepList:
      type: object
      required: [items, next]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Step" } }
        next: { $ref: "#/components/schemas/Next" }
    Letter:
      description: Lists omit key and the fields after it. One that was corrected or superseded has the type, payment, merchant and amount that were booked.
      type: object
      required: [id, state, reason, error, attempts, topic, partition, offset, received_at]
      properties:
        id: { type: string }
        state: { $ref: "#/components/schemas/State" }
        outcome: { $ref: "#/components/schemas/Outcome" }
        reason: { $ref: "#/components/schemas/Reason" }
        error: { type: string }
        attempts: { type: integer, format: int32 }
        occurred_at: { type: string, format: date-time }
        reference: { type: string }
        memo: { type: string, description: Of a manual entry. Absent from lists. }
        date: { type: string, description: "If it needs approval: the day on which it counts if it is booked now. Absent from lists." }
        late: { type: boolean, description: "With date: its own month is closed." }
        event_id: { type: string }
        source: { type: string }
        type: { type: string }
        payment_id: { type: string }
        payout_id: { type: string }
        subject: { $ref: "#/components/schemas/Subject" }
        merchant_id: { type: string }
        amount: { type: integer, format: int64 }
        currency: { type: string }
        topic: { type: string }
        partition: { type: integer, format: int32 }
        offset: { type: integer, format: int64 }
        received_at: { type: string, format: date-time }
        next_try_at: { type: string, format: date-time }
        dead_at: { type: string, format: date-time }
        closed_at: { type: string, format: date-time }
        corrected: { type: boolean }
        superseded: { type: boolean, description: "It was invalid, and its producer has sent the event again, fixed." }
        already_discarded: { type: boolean, description: "In the reply to a discard: an earlier one had closed it, with another note or operator." }
        redacted: { type: boolean }
        key: { $ref: "#/components/schemas/Bytes" }
        value: { $ref: "#/components/schemas/Bytes" }
        headers: { type: array, items: { $ref: "#/components/schemas/Header" } }
        history: { type: array, items: { $ref: "#/components/schemas/Step" } }
        next: { type: string, x-go-type-skip-optional-pointer: false, description: "The cursor of the rest of the history, if it did not fit." }
        conflict: { $ref: "#/components/schemas/Conflict" }
    Conflict:
      description: Both sides of a conflict or a change.
      type: object
      x-go-type-skip-optional-pointer: false
      required: [booked, sent, fields]
      properties:
        booked: { $ref: "#/components/schemas/Event" }
        sent: { $ref: "#/components/schemas/Event" }
        fields: { type: array, description: The fields that differ., items: { type: string } }
    LetterList:
      type: object
      required: [items, next]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Letter" } }
        next: { $ref: "#/components/schemas/Next" }
    ReasonSummary:
      type: object
      required: [reason, count, oldest, stuck, without_amount]
      properties:
        reason: { $ref: "#/components/schemas/Reason" }
        count: { type: integer, format: int64 }
        oldest: { type: string, format: date-time }
        stuck: { type: object, description: The readable amounts by currency., additionalProperties: { $ref: "#/components/schemas/Total" } }
        without_amount: { type: integer, format: int64, description: "The letters that are not in stuck, since they have no readable amount or no known currency." }
    Summary:
      type: object
      required: [count, as_of, items, next]
      properties:
        count: { type: integer, format: int64 }
        as_of: { type: string, format: date-time, description: Pass this as until to leave later letters out of a replay. }
        items: { type: array, items: { $ref: "#/components/schemas/ReasonSummary" } }
        next: { $ref: "#/components/schemas/Next" }

    NoteRequest:
      type: object
      additionalProperties: false
      required: [note]
      properties:
        note: { type: string, maxLength: 2000 }
    DiscardRequest:
      type: object
      additionalProperties: false
      required: [note]
      properties:
        note: { type: string, maxLength: 2000 }
        redact: { type: boolean, description: "Also erase the stored key, value, headers, errors and corrections." }
    ReplayRequest:
      type: object
      additionalProperties: false
      properties:
        dry_run: { type: boolean, description: "Book it, and roll it back." }
        event: { $ref: "#/components/schemas/RawJSON" }
        note: { type: string, maxLength: 2000 }
      description: event is a whole corrected event, read in place of the letter's value. It keeps the original's id.
    BalanceChange:
      type: object
      required: [account, currency, before, after]
      properties:
        account: { type: string }
        currency: { type: string }
        before: { $ref: "#/components/schemas/Total" }
        after: { $ref: "#/components/schemas/Total" }
    Follower:
      type: object
      required: [letter_id, event_id, type, outcome, entries]
      properties:
        letter_id: { type: string }
        event_id: { type: string }
        type: { type: string }
        outcome: { $ref: "#/components/schemas/Outcome" }
        entries: { type: array, items: { $ref: "#/components/schemas/Entry" } }
    ReplayResult:
      type: object
      required: [reason, dry_run, replayed, entries, balances, followers]
      properties:
        outcome: { $ref: "#/components/schemas/Outcome" }
        reason: { type: string, nullable: true, x-go-type-skip-optional-pointer: false, description: "Why it was not booked, or null." }
        error: { type: string }
        dry_run: { type: boolean }
        replayed: { type: boolean, description: False if the letter was resolved before this call. }
        entries: { type: array, items: { $ref: "#/components/schemas/Entry" } }
        balances: { type: array, description: The followers' entries count too., items: { $ref: "#/components/schemas/BalanceChange" } }
        followers: { type: array, description: Letters of its payment that this replay unblocked and booked., items: { $ref: "#/components/schemas/Follower" } }
        still_unbooked: { type: array, description: The first 100 letters that waited for it and are still not booked., items: { $ref: "#/components/schemas/Letter" } }

    JobRequest:
      type: object
      additionalProperties: false
      properties:
        reason: { $ref: "#/components/schemas/Reason" }
        payment_id: { type: string }
        subject: { type: string, description: "A subject of any kind, as KIND:ID." }
        merchant_id: { type: string }
        since: { $ref: "#/components/schemas/Moment" }
        until: { $ref: "#/components/schemas/Moment" }
        preview_id: { type: integer, format: int64, description: "In place of a filter: a finished dry run." }
        redact: { type: boolean, description: "For a discard: also erase the letters' stored bytes." }
        dry_run: { type: boolean }
        rate: { type: integer, minimum: 1, maximum: 1000000, default: 2000, description: Letters a second. }
        note: { type: string, maxLength: 2000 }
    Job:
      type: object
      required: [id, state, actor, dry_run, rate, total, done, outcomes, started_at]
      properties:
        id: { type: integer, format: int64 }
        state: { type: string, description: "running, done or canceled." }
        actor: { type: string }
        note: { type: string }
        action: { type: string, description: replay or discard. }
        filter: { type: object, description: "What chose its letters, with the names of a request.", additionalProperties: { type: string } }
        dry_run: { type: boolean }
        preview_id: { type: integer, format: int64, description: The dry run that it was started from. }
        run_id: { type: integer, format: int64, description: "For a dry run: the job that was started from it." }
        differs_from_preview: { type: boolean, description: "It is done, and its changes are not those of its preview." }
        followers: { type: object, description: "The other letters that waited for its own, by outcome.", additionalProperties: { type: integer, format: int64 } }
        rate: { type: integer }
        total: { type: integer, format: int64 }
        done: { type: integer, format: int64 }
        outcomes: { type: object, description: The finished items by outcome., additionalProperties: { type: integer, format: int64 } }
        started_at: { type: string, format: date-time }
        finished_at: { type: string, format: date-time }
    JobItem:
      type: object
      required: [letter_id]
      properties:
        letter_id: { type: string }
        event_id: { type: string }
        type: { type: string }
        outcome: { $ref: "#/components/schemas/Outcome" }
        reason: { $ref: "#/components/schemas/Reason" }
    JobItemList:
      type: object
      required: [items, next]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/JobItem" } }
        next: { $ref: "#/components/schemas/Next" }
    JobChange:
      type: object
      required: [account, currency, change]
      properties:
        account: { type: string }
        currency: { type: string }
        change: { $ref: "#/components/schemas/Total" }
        previewed: { $ref: "#/components/schemas/Total", description: "The change that the job's preview showed, if it has one." }
    JobChangeList:
      type: object
      required: [items, next]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/JobChange" } }
        next: { $ref: "#/components/schemas/Next" }

    Gap:
      type: object
      required: [id, kind, topic, partition, from_offset, to_offset, found_at]
      properties:
        id: { type: integer, format: int64 }
        kind: { type: string, description: "retention, recreated or truncated." }
        topic: { type: string }
        partition: { type: integer, format: int32 }
        from_offset: { type: integer, format: int64 }
        to_offset: { type: integer, format: int64, nullable: true, x-go-type-skip-optional-pointer: false, description: Exclusive. Null for a recreated topic. }
        found_at: { type: string, format: date-time }
        acknowledged_at: { type: string, format: date-time }
        acknowledged_by: { type: string }
        note: { type: string }
    GapList:
      type: object
      required: [items, next]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Gap" } }
        next: { $ref: "#/components/schemas/Next" }
    PartitionStatus:
      type: object
      required: [topic, partition, position, end, lag]
      properties:
        topic: { type: string }
        partition: { type: integer, format: int32 }
        position: { type: integer, format: int64, description: Where reading would resume. }
        end: { type: integer, format: int64 }
        lag: { type: integer, format: int64 }
    Status:
      type: object
      required: [lag, waiting, dlq_depth, outbox_depth, gaps, seq, partitions]
      properties:
        lag: { type: integer, format: int64, nullable: true, x-go-type-skip-optional-pointer: false, description: Null while Kafka is unavailable. }
        waiting: { type: integer, format: int64 }
        awaiting_approval: { type: integer, format: int64, description: "Manual entries that wait for a second operator, if there are any. They are not in waiting." }
        dlq_depth: { type: integer, format: int64 }
        outbox_depth: { type: integer, format: int64 }
        timers_due: { type: integer, format: int64, x-go-type-skip-optional-pointer: false, description: "Where the rules have timers: the releases and expiries that are due and have not run." }
        gaps: { type: integer, format: int64, description: The number of unacknowledged gaps. }
        seq: { type: integer, format: int64, description: The journal's last entry. }
        differences: { type: array, description: "The open differences from imported files, if there are any.", items: { $ref: "#/components/schemas/DifferenceTotal" } }
        importing: { type: integer, format: int64, description: "The rows and events of imports that are still to be compared or booked, if there are any." }
        kafka_error: { type: string }
        amqp_error: { type: string }
        unpublished: { type: integer, format: int64, x-go-type-skip-optional-pointer: false, description: "With --publish-to, the entries and actions that have not gone downstream yet." }
        circuits: { type: object, description: "This instance's circuit breakers by dependency: closed, half-open or open.", additionalProperties: { type: string } }
        partitions: { type: array, items: { $ref: "#/components/schemas/PartitionStatus" } }
