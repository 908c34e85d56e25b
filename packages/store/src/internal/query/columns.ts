// PostgreSQL's `text` refuses NUL and mangles lone surrogates, and drivers drop a leading BOM. So a string is stored as
// it would stand between JSON's quotes. That leaves an ordinary id as it is, and keeps any two strings apart.

export const toText = (value: string): string => JSON.stringify(value).slice(1, -1).replaceAll("\ufeff", "\\ufeff")

export const fromText = (column: string): string => (column.includes("\\") ? JSON.parse(`"${column}"`) : column)
