export interface SpendRepository {}
