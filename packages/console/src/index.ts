export * as CatalogSpecs from "./CatalogSpecs.ts"
export * as ConsoleApp from "./ConsoleApp.ts"
export * as SignInLinks from "./SignInLinks.ts"
