// The custom resources of a Linux sandbox, as the construct declares them and the handler reads them.

/** By resource type. */
export interface ResourceProperties {
  'Custom::MicrovmBaseVersion': {
    BaseImageArn: string;
    /** Never read. A change in them makes CloudFormation ask again. */
    Triggers: string[];
  };
  'Custom::MicrovmVersionPruning': { ImageArn: string; ImageVersion: string };
  'Custom::MicrovmDrain': { ImageArn: string; Network: string[] };
}

/** The attribute of a `Custom::MicrovmBaseVersion`. */
export const BASE_VERSION = 'Version';
