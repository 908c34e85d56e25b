/** The most tools that OpenAI takes in a request. */
export const mostTools = 128

export const mostFound = 8
