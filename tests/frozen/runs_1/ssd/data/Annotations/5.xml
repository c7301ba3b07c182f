<annotation><filename>5.png</filename><size><width>64</width><height>48</height></size>
<object><name>cup</name><bndbox><xmin>4</xmin><ymin>16</ymin><xmax>31</xmax><ymax>27</ymax></bndbox></object>
<object><name>plate</name><bndbox><xmin>23</xmin><ymin>13</ymin><xmax>37</xmax><ymax>26</ymax></bndbox></object>
</annotation>
