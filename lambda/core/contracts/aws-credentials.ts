/** AWS access keys, in the shape that the AWS SDK's credential providers return. */
export interface AwsCredentials {
  /** The key's id, as in `AWS_ACCESS_KEY_ID`. */
  accessKeyId: string;
  /** The key's secret, as in `AWS_SECRET_ACCESS_KEY`. */
  secretAccessKey: string;
  /** Needed with temporary credentials. */
  sessionToken?: string;
}
