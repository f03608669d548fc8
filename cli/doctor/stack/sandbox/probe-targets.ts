/** What code in the user's VM tries to reach. Tests replace this module. */
export const TARGETS = {
  /** By number, since no name may resolve. A connection is opened, and nothing is sent. */
  internet: [
    ['1.1.1.1', 443],
    ['2606:4700:4700::1111', 443],
  ] as [address: string, port: number][],
  name: 'aws.amazon.com',
  /** The Python function that resolves it. */
  resolver: 'socket.gethostbyname',
  /** Where a VM's execution role is served. */
  metadata: ['169.254.169.254', 80] as [address: string, port: number],
};
