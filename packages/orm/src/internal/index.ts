export { isInTransaction, type Run, transaction, type Use, withRun } from "./bridge.ts"
export { query, type TextRows } from "./query.ts"
