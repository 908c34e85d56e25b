declare module "*/dist/console/ui/page.js" {
  /** The text of each file of the built page, by its path. */
  export const files: Readonly<Record<string, string>>
}
