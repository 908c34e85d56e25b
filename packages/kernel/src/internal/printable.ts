// Control characters but for tab and newline, the marks that reorder text, and what is no character at all.
const unprintable = /(?![\t\n])[\p{Cc}\p{Cs}\u202a-\u202e\u2066-\u2069\ufffe\uffff]/gu

/** Text that a terminal only shows, and that XML can hold. The escapes are JSON's, so JSON keeps its value. */
export const printable = (text: string): string =>
  text.replaceAll("\r\n", "\n").replace(unprintable, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`)
