import { createHash } from 'node:crypto';
import { FileAssetPackaging, Stack } from 'aws-cdk-lib';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';

/** It is never written. The name is what a deployment then reports. */
const MISSING_FILE = 'a2a-cdk-did-not-bundle-this-stack--synthesize-it-again.zip';

/**
 * False under `cdk ls`, `cdk destroy`, and `--exclusively` for other stacks. An enclosing stack counts too, since a
 * pipeline's template names the assets of its stages, and a portfolio's stack publishes those of its products.
 */
export function isBundlingRequired(scope: Construct): boolean {
  return scope.node.scopes.some((each) => Stack.isStack(each) && each.bundlingRequired);
}

/**
 * The code of a function that was not bundled. CDK would deploy such a stack from `--app cdk.out`, without the agent
 * or its tools' permissions. An asset that cannot be published stops that before anything changes, where an error
 * annotation would also fail `cdk synth` of other stacks, which validates the stages of a pipeline.
 */
export class UnbundledCode extends lambda.Code {
  override bind(scope: Construct): lambda.CodeConfig {
    const { bucketName, objectKey } = Stack.of(scope).synthesizer.addFileAsset({
      fileName: MISSING_FILE,
      sourceHash: createHash('sha256').update(MISSING_FILE).digest('hex'),
      packaging: FileAssetPackaging.FILE,
    });
    return { s3Location: { bucketName, objectKey } };
  }
}
