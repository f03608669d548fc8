import type { RemovalPolicy } from 'aws-cdk-lib';
import * as kms from 'aws-cdk-lib/aws-kms';
import type { Construct } from 'constructs';

/** A KMS key that signs the agent card. */
export class CardSigningKey {
  /** Creates a P-256 key. KMS cannot rotate such a key, so rotate by listing one with a new name. */
  static generate(name: string): CardSigningKey {
    return new CardSigningKey(
      name,
      (scope, removalPolicy) =>
        new kms.Key(scope, `SigningKey${name}`, {
          description: `Signs the agent card of ${scope.node.path}`,
          keySpec: kms.KeySpec.ECC_NIST_P256,
          keyUsage: kms.KeyUsage.SIGN_VERIFY,
          removalPolicy,
        }),
    );
  }

  /** Uses your own ECC_NIST_P256 signing key. */
  static fromKey(key: kms.IKey): CardSigningKey {
    return new CardSigningKey(key.node.path, () => key);
  }

  /** @internal Tells one key from another. */
  readonly _name: string;
  /** @internal Gives the key, which it creates in `scope` if it is generated. */
  readonly _bind: (scope: Construct, removalPolicy: RemovalPolicy) => kms.IKey;

  private constructor(name: string, bind: CardSigningKey['_bind']) {
    this._name = name;
    this._bind = bind;
  }
}
