/** Stands in for Effect's schema compiler, whose first try at `new Function` the page's policy would report. */
export const enable = (): void => {}
