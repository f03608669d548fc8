/** A summary is stored as columns, so each store's query is its reader. It skips a summary of a later version. */
export const SUMMARY_FORMAT = 1;
