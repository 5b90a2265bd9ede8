<?xml version="1.0" encoding="UTF-8"?>
<beast version="2.7" namespace="beast.base.inference:beast.base.inference.distribution:beast.base.inference.operator:beast.base.inference.parameter:beast.base.evolution.alignment:beast.base.evolution.likelihood:beast.base.evolution.operator:beast.base.evolution.speciation:beast.base.evolution.tree">

{% set sampled = parts | sum(attribute="sampled", start=[]) %}
{% set relative = sampled | selectattr("kind", "eq", "relative") | list %}
{% set clocks = start.clocks if start else {} %}
{% set taxa = "@alignment" ~ parts[0].suffix %}
{% for part in parts %}
<data id="{{ 'listed' if constant_sites else 'alignment' }}{{ part.suffix }}" dataType="{{ part.datatype }}"{% if part.excluded %} ascertained="true" excludefrom="0" excludeto="{{ part.excluded }}"{% endif %}>
    {% for taxon, letters in part.sequences %}
    <sequence taxon="{{ taxon }}" value="{{ letters }}"/>
    {% endfor %}
</data>
{% endfor %}
{% if constant_sites %}
<data id="alignment" spec="FilteredAlignment" data="@listed" filter="-" constantSiteWeights="{{ constant_sites | join(' ') }}"/>
{% endif %}

{% for part in parts %}
{% include "site_model.xml" %}

{% endfor %}
{% for clock in clocks %}
<branchRateModel id="clock{{ clock }}" spec="beast.base.evolution.branchratemodel.UCRelaxedClockModel" tree="@tree" rates="@branchRates{{ clock }}">
    <distr id="rateDistribution{{ clock }}" spec="LogNormalDistributionModel" M="1" S="@rateSpread{{ clock }}" meanInRealSpace="true"/>
</branchRateModel>
{% endfor %}

<run id="mcmc" spec="MCMC" chainLength="10000000">
    <state id="state" storeEvery="5000">
        {% if start %}
        <stateNode id="tree" spec="TreeParser" taxa="{{ taxa }}" IsLabelledNewick="true" newick="{{ start.newick }}"/>
        {% else %}
        <stateNode id="tree" spec="ClusterTree" clusterType="upgma" taxa="{{ taxa }}"/>
        {% endif %}
        {% for clock, rates in clocks.items() %}
        <stateNode id="branchRates{{ clock }}" spec="RealParameter" lower="0" value="{{ rates }}"/>
        <stateNode id="rateSpread{{ clock }}" spec="RealParameter" lower="0" value="1"/>
        {% endfor %}
        <stateNode id="birthRate" spec="RealParameter" lower="0" value="1"/>
        {% for p in sampled %}
        <stateNode idref="{{ p.id }}"/>
        {% endfor %}
    </state>

    <distribution id="posterior" spec="CompoundDistribution">
        <distribution id="prior" spec="CompoundDistribution">
            <distribution id="yule" spec="YuleModel" birthDiffRate="@birthRate" tree="@tree"/>
            <distribution spec="Prior" x="@birthRate"><distr spec="LogNormalDistributionModel" M="2" S="2"/></distribution>
            {% for clock in clocks %}
            <distribution spec="Prior" x="@branchRates{{ clock }}" distr="@rateDistribution{{ clock }}"/>
            <distribution spec="Prior" x="@rateSpread{{ clock }}"><distr spec="Exponential" mean="0.33"/></distribution>
            {% endfor %}
            {% for p in sampled if p.kind != "relative" %}
            <distribution spec="Prior" x="@{{ p.id }}">
                {%- if p.kind == "rate" %}<distr spec="LogNormalDistributionModel" M="0" S="2"/>
                {%- elif p.kind == "shape" %}<distr spec="Exponential" mean="1"/>
                {%- else %}<distr spec="beast.base.inference.distribution.Uniform" lower="0" upper="1"/>
                {%- endif %}</distribution>
            {% endfor %}
        </distribution>
        <distribution id="likelihood" spec="CompoundDistribution">
            {% for part in parts %}
            <distribution id="treeLikelihood{{ part.suffix }}" spec="TreeLikelihood" data="@alignment{{ part.suffix }}" tree="@tree" siteModel="@siteModel{{ part.suffix }}"{% if start %} branchRateModel="@clock{{ part.clock }}"{% endif %} useAmbiguities="true"/>
            {% endfor %}
        </distribution>
    </distribution>

    <operator spec="ScaleOperator" tree="@tree" scaleFactor="0.5" weight="3"/>
    <operator spec="ScaleOperator" tree="@tree" scaleFactor="0.5" rootOnly="true" weight="3"/>
    <operator spec="beast.base.evolution.operator.Uniform" tree="@tree" weight="30"/>
    <operator spec="SubtreeSlide" tree="@tree" weight="15"/>
    <operator spec="Exchange" tree="@tree" weight="15"/>
    <operator spec="Exchange" tree="@tree" isNarrow="false" weight="3"/>
    <operator spec="WilsonBalding" tree="@tree" weight="3"/>
    <operator spec="ScaleOperator" parameter="@birthRate" scaleFactor="0.75" weight="3"/>
    {% for clock in clocks %}
    <operator spec="ScaleOperator" parameter="@branchRates{{ clock }}" scaleFactor="0.5" weight="30"/>
    <operator spec="ScaleOperator" parameter="@rateSpread{{ clock }}" scaleFactor="0.75" weight="3"/>
    {% endfor %}
    {% if relative %}
    <operator spec="DeltaExchangeOperator" delta="0.1" weight="3">
        {% for p in relative %}
        <parameter idref="{{ p.id }}"/>
        {% endfor %}
        <weightvector spec="IntegerParameter" estimate="false" value="{{ parts | join(' ', attribute='sites') }}"/>
    </operator>
    {% endif %}
    {% for p in sampled if p.kind != "relative" %}
    {% if p.kind == "frequencies" %}
    <operator spec="DeltaExchangeOperator" parameter="@{{ p.id }}" delta="0.01" weight="1"/>
    {% else %}
    <operator spec="ScaleOperator" parameter="@{{ p.id }}" scaleFactor="0.5" weight="1"/>
    {% endif %}
    {% endfor %}

    <logger fileName="$(filebase).log" logEvery="1000">
        <log idref="posterior"/>
        <log idref="likelihood"/>
        <log idref="prior"/>
        <log spec="TreeStatLogger" tree="@tree"/>
        <log idref="birthRate"/>
        {% for clock in clocks %}
        <log idref="rateSpread{{ clock }}"/>
        {% endfor %}
        {% for p in sampled %}
        <log idref="{{ p.id }}"/>
        {% endfor %}
    </logger>
    <logger fileName="$(filebase).trees" logEvery="1000" mode="tree">
        <log idref="tree"/>
    </logger>
    <logger logEvery="10000">
        <log idref="posterior"/>
        <log idref="likelihood"/>
    </logger>
</run>

</beast>
