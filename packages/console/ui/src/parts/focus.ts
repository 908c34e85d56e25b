/** A ref for what may go away while it has the focus. The nearest box that can take the focus then gets it. */
export const handsFocusOn = (element: HTMLElement | null) => (): void => {
  if (!element?.contains(document.activeElement)) return
  element.parentElement?.closest<HTMLElement>("[tabindex]")?.focus({ preventScroll: true })
}
