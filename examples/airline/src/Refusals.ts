import { Schema } from "effect"

// A caller gets the tag in snake case as the code, with the message.

const fields = { message: Schema.String }

export class AlreadyCancelled extends Schema.TaggedError<AlreadyCancelled>()("AlreadyCancelled", fields) {}

export class FlightUnavailable extends Schema.TaggedError<FlightUnavailable>()("FlightUnavailable", fields) {}

export class NotEnoughSeats extends Schema.TaggedError<NotEnoughSeats>()("NotEnoughSeats", fields) {}

export class PaymentMethodNotFound extends Schema.TaggedError<PaymentMethodNotFound>()(
  "PaymentMethodNotFound",
  fields
) {}

export class CertificateNotAllowed extends Schema.TaggedError<CertificateNotAllowed>()(
  "CertificateNotAllowed",
  fields
) {}

export class InsufficientBalance extends Schema.TaggedError<InsufficientBalance>()("InsufficientBalance", fields) {}

export class PaymentMismatch extends Schema.TaggedError<PaymentMismatch>()("PaymentMismatch", fields) {}
