// The data that every contender serves, and what it must answer.

const order = (id, ownerId) => ({
  id,
  ownerId,
  title: `Order ${id}`,
  status: "open",
  cents: 1250 + id,
  currency: "EUR",
  quantity: 1 + (id % 5),
  gift: id % 2 === 0,
  costCents: 700,
  internalNote: "Never leaves the server"
})

export const owner = { id: "ada" }
export const ownOrders = Array.from({ length: 100 }, (_, index) => order(index + 1, owner.id))
const foreignOrder = order(101, "bob")
export const orders = new Map([...ownOrders, foreignOrder].map((row) => [row.id, row]))

/** Lists of 100 rows. `mixed` stands for a query that lets another owner's row in. */
export const folders = new Map([
  ["own", ownOrders],
  ["mixed", ownOrders.with(50, foreignOrder)]
])

export const presented = ({ id, title, status, cents, currency, quantity, gift }) => ({
  id,
  title,
  status,
  cents,
  currency,
  quantity,
  gift
})

export const inputFor = (id) => ({
  id,
  note: "Leave it at the door",
  priority: "high",
  notify: true,
  address: { street: "1 Harbour Road", city: "Leith", postcode: "EH6 6JJ" },
  tags: ["fragile", "gift", "weekend"]
})

const valid = inputFor(1)
const invalid = (guard, change) => ({ guard, user: owner, input: { ...valid, ...change }, status: 400 })

/** One call for each guard, and the status that it must be refused with. */
export const refusals = [
  { guard: "sign-in", user: undefined, input: valid, status: 401 },
  invalid("integer", { id: 1.5 }),
  invalid("length", { note: "x".repeat(201) }),
  invalid("choice", { priority: "whenever" }),
  invalid("boolean", { notify: "perhaps" }),
  invalid("nested object", { address: { ...valid.address, city: {} } }),
  invalid("array item", { tags: ["fragile", {}] }),
  invalid("unknown key", { admin: true }),
  { guard: "lookup", user: owner, input: inputFor(999), status: 404 },
  { guard: "owner", user: owner, input: inputFor(foreignOrder.id), status: 403 }
]

export const userOfToken = new Map([["Bearer ada-token", owner]])
export const toolNames = (count) => Array.from({ length: count }, (_, index) => `order_tool_${index}`)
export const description = "Look up one of the customer's orders."
export const instructions = "You help customers with their orders."
export const prompt = "Check my orders."
