// The guest program is Python, and runs both in a MicroVM and on this machine.

/** Its folders, from lambda/workspace. They keep this layout wherever they are put. */
export const GUEST_FOLDERS = ['linux/guest', 'sandboxes/python'];
export const GUEST_MAIN = 'linux/guest/main.py';
/** Where a sandbox has them. */
export const GUEST_MOUNT = '/kit';
