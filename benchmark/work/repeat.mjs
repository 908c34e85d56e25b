/** A case's `run`, from work that is done one piece after another. */
export const repeat = (work) => async (count) => {
  for (let index = 0; index < count; index++) await work(index)
}
