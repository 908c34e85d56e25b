/** Where the catalog's routes stand. */
export const prefix = "/console/catalog"
