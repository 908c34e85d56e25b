declare module "fs-native-extensions" {
  /** Takes an exclusive lock on an open file, unless another descriptor holds one. Closing the file releases it. */
  export function tryLock(fd: number): boolean
}
