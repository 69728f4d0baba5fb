// One test file, so that all suites share one image build and one cluster.
import './suites/image.ts';
import './suites/helm.ts';
import './suites/kustomize.ts';
import './suites/inject.ts';
import './suites/scratch.ts';
import './suites/stops.ts';
import './suites/sidecar-faults.ts';
import './suites/fitness.ts';
import './suites/steering.ts';
import './suites/proxy.ts';
