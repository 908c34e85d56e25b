// What the other folders import as `#app`. Users cannot import it.
export { isApp } from "./app.ts"
