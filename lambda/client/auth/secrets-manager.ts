// Loaded on demand. Importing the package itself that way would keep all of its commands in the bundle.
export { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
